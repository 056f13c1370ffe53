/* locate.h - finds a file that is provably the module that a process loaded. */
#ifndef TOOLS_SYMBOLS_LOCATE_H
#define TOOLS_SYMBOLS_LOCATE_H

#include "scan/report/format.h"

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

/* Returns a descriptor for the binary or its debug file, or -1. */
int locate_module(const struct module *module, const struct search *search);

#endif
