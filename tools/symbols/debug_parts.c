#include "tools/symbols/debug_parts.h"

#include "tools/io/terminal.h"
#include "tools/symbols/locate.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { COMPRESSED_BY_ZSTD = 2 }; /* ELFCOMPRESS_ZSTD, which older headers lack */

/* `name` is where the file was to be installed, or is relative to the one that refers to it. */
static int open_shared(struct build_id id, const char *name, const char *path,
                       const char *debug_directory)
{
    int fd = locate_in_tree(debug_directory, id);
    const char *last = strrchr(name, '/');
    if (fd < 0 && debug_directory != NULL)
        fd = locate_at(text_of("%s/%s", debug_directory,
                               strstr(name, ".dwz/") ?: (last != NULL ? last + 1 : name)),
                       id);
    char *real = fd < 0 && *name != '/' ? realpath(path, NULL) : NULL;
    if (real != NULL)
        fd = locate_at(text_of("%s/%s", dirname(real), name), id);
    free(real);
    return fd;
}

char *shared_part_attach(struct shared_part *part, Dwarf *dwarf, const char *path,
                         const char *debug_directory)
{
    const char *name = NULL;
    const void *bytes = NULL;
    ssize_t size = dwelf_dwarf_gnu_debugaltlink(dwarf, &name, &bytes);
    if (size <= 0)
        return NULL;
    struct build_id id = {bytes, (size_t)size};
    part->fd = open_shared(id, name, path, debug_directory);
    part->dwarf = part->fd >= 0 ? dwarf_begin(part->fd, DWARF_C_READ) : NULL;
    if (part->dwarf != NULL)
        dwarf_setalt(dwarf, part->dwarf);
    else if (part->fd >= 0)
        close(part->fd);
    Dwarf *shared = dwarf_getalt(dwarf);
    if (shared != NULL && has_build_id(dwarf_getelf(shared), id))
        return NULL;
    part->foreign = shared != NULL;
    return text_of("lacks some names and lines, as its dwz file %s is %s. Put the right one under "
                   "--debug-dir.",
                   name, part->foreign ? "of another build" : "missing or cannot be read");
}

void shared_part_close(struct shared_part *part)
{
    if (part->dwarf == NULL)
        return;
    dwarf_end(part->dwarf);
    close(part->fd);
}

static char *flaw_in_section(Elf_Scn *section, const char *name)
{
    if (strcmp(name, ".debug_sup") == 0)
        return text_of("may lack names, as libdw %s does not look for the supplementary file of "
                       "'dwz --dwarf-5'. Run dwz without that flag.",
                       dwfl_version(NULL));
    GElf_Chdr header;
    if (strncmp(name, ".debug_", strlen(".debug_")) != 0 ||
        gelf_getchdr(section, &header) == NULL || header.ch_type != COMPRESSED_BY_ZSTD ||
        elf_compress(section, 0, 0) >= 0)
        return NULL;
    return text_of("has no lines, as libdw %s cannot unpack its zstd debug sections. Convert them "
                   "with 'objcopy --compress-debug-sections=zlib'.",
                   dwfl_version(NULL));
}

char *flaw_in_sections(const char *path)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return NULL;
    Elf *elf = elf_begin(fd, ELF_C_READ_MMAP_PRIVATE, NULL);
    size_t names = 0;
    char *flaw = NULL;
    Elf_Scn *section = NULL;
    bool named = elf_getshdrstrndx(elf, &names) == 0;
    while (named && flaw == NULL && (section = elf_nextscn(elf, section)) != NULL) {
        GElf_Shdr header;
        if (gelf_getshdr(section, &header) != NULL)
            flaw = flaw_in_section(section, elf_strptr(elf, names, header.sh_name) ?: "");
    }
    elf_end(elf);
    close(fd);
    return flaw;
}

char *flaw_of_split_units(const char *module_path)
{
    char *package = text_of("%s.dwp", module_path);
    bool packaged = access(package, F_OK) == 0;
    free(package);
    if (packaged && strverscmp(dwfl_version(NULL), "0.191") < 0)
        return text_of("has no inlined frames, as libdw %s cannot read its .dwp package. That "
                       "takes 0.191, or else the .dwo files.",
                       dwfl_version(NULL));
    return text_of("has no inlined frames, as its .dwo files are missing or of another build.");
}
