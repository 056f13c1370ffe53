/* locate.h - finds a file that is provably the module that a process loaded. */
#ifndef TOOLS_SYMBOLS_LOCATE_H
#define TOOLS_SYMBOLS_LOCATE_H

#include "scan/report/format.h"

#include <libelf.h>
#include <stdbool.h>
#include <sys/types.h>

struct module {
    struct gl_raw_module raw;
    char *path;
    char build_id[2 * GL_BUILD_ID_MAX + 1]; /* in hex */
    struct image *image;                    /* kept by symbolizer.c, like `sought` */
    bool sought;
};

struct search {
    pid_t pid;                   /* a running process whose view of the files helps, or 0 */
    const char *debug_directory; /* holds a .build-id tree, or NULL */
};

/* Returns a descriptor for the binary or its debug file, or -1. Then errno is EPERM if the process
 * still has the file, but only root may take it from there. */
int locate_module(const struct module *module, const struct search *search);

/* Returns a descriptor or -1, and frees `path`. The process chose that, so it may name a device or
 * a FIFO, which must not be opened. */
int open_regular(char *path);

struct build_id {
    const uint8_t *bytes;
    size_t size;
};

bool has_build_id(Elf *elf, struct build_id id);

/* Both return a descriptor for a file with that id, or -1. The first frees `path`, and the second
 * takes NULL for no directory. */
int locate_at(char *path, struct build_id id);
int locate_in_tree(const char *directory, struct build_id id);

#endif
