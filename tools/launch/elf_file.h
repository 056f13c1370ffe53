/* elf_file.h - the few questions that launching asks of an ELF file. */
#ifndef TOOLS_LAUNCH_ELF_FILE_H
#define TOOLS_LAUNCH_ELF_FILE_H

#include <gelf.h>
#include <stdbool.h>

struct elf_file {
    int fd;
    Elf *elf;
    GElf_Ehdr header;
};

/* Returns false, with nothing to close, unless `path` is a readable ELF file. */
bool elf_file_open(struct elf_file *file, const char *path);
void elf_file_close(struct elf_file *file);

/* The dynamic loader's path for the caller to free, or NULL. */
char *elf_file_loader(const struct elf_file *file);

/* Whether the dynamic section has an entry with `tag`. */
bool elf_file_has_dynamic(const struct elf_file *file, GElf_Sxword tag);

/* Whether a symbol table of `section_type` (SHT_DYNSYM, SHT_SYMTAB) defines `name`. */
bool elf_file_defines(const struct elf_file *file, GElf_Word section_type, const char *name);

#endif
