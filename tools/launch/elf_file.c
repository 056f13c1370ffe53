#include "tools/launch/elf_file.h"

#include "tools/io/terminal.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

bool elf_file_open(struct elf_file *file, const char *path)
{
    elf_version(EV_CURRENT);
    file->fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file->fd < 0)
        return false;
    file->elf = elf_begin(file->fd, ELF_C_READ_MMAP, NULL);
    if (elf_kind(file->elf) == ELF_K_ELF && gelf_getehdr(file->elf, &file->header) != NULL)
        return true;
    elf_file_close(file);
    return false;
}

void elf_file_close(struct elf_file *file)
{
    elf_end(file->elf);
    close(file->fd);
}

static Elf_Data *read_segment(const struct elf_file *file, GElf_Word kind, Elf_Type type)
{
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(file->elf, i, &segment) != NULL; i++)
        if (segment.p_type == kind)
            return elf_getdata_rawchunk(file->elf, (int64_t)segment.p_offset, segment.p_filesz,
                                        type);
    return NULL;
}

char *elf_file_loader(const struct elf_file *file)
{
    Elf_Data *data = read_segment(file, PT_INTERP, ELF_T_BYTE);
    return data != NULL && data->d_size > 0 ? must(strndup(data->d_buf, data->d_size)) : NULL;
}

static Elf_Data *find_section(const struct elf_file *file, GElf_Word type, GElf_Shdr *header)
{
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section)) != NULL;)
        if (gelf_getshdr(section, header) != NULL && header->sh_type == type)
            return elf_getdata(section, NULL);
    return NULL;
}

bool elf_file_has_dynamic(const struct elf_file *file, GElf_Sxword tag)
{
    Elf_Data *data = read_segment(file, PT_DYNAMIC, ELF_T_DYN);
    GElf_Dyn entry;
    for (int i = 0; data != NULL && gelf_getdyn(data, i, &entry) != NULL; i++)
        if (entry.d_tag == tag)
            return true;
    return false;
}

bool elf_file_defines(const struct elf_file *file, GElf_Word section_type, const char *name)
{
    GElf_Shdr header;
    Elf_Data *data = find_section(file, section_type, &header);
    GElf_Sym symbol;
    for (int i = 0; data != NULL && gelf_getsym(data, i, &symbol) != NULL; i++) {
        const char *text = elf_strptr(file->elf, header.sh_link, symbol.st_name);
        if (symbol.st_shndx != SHN_UNDEF && text != NULL && strcmp(text, name) == 0)
            return true;
    }
    return false;
}
