/* elf_file.h - the few questions that launching asks of an ELF file. */
#ifndef TOOLS_ELF_FILE_H
#define TOOLS_ELF_FILE_H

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

/* Visits the strings of the dynamic entries with `tag` (DT_NEEDED, DT_SONAME, DT_RUNPATH). They
 * last until the file is closed. Returns how many there are; `visit` may be NULL. */
size_t elf_file_dynamic_strings(const struct elf_file *file, GElf_Sxword tag,
                                void (*visit)(void *context, const char *text), void *context);

/* Whether a symbol table of `section_type` (SHT_DYNSYM, SHT_SYMTAB) defines `name`. */
bool elf_file_defines(const struct elf_file *file, GElf_Word section_type, const char *name);

#endif
