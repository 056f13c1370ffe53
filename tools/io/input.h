/* input.h - reading a whole file of bounded size. */
#ifndef TOOLS_IO_INPUT_H
#define TOOLS_IO_INPUT_H

#include "tools/io/problem.h"

#include <stddef.h>

struct bytes {
    char *data;
    size_t size;
};

/* Reads `fd` to its end, and refuses more than `limit_mib`. The caller frees `bytes->data`, which
 * is NULL after a failure. */
bool input_read(int fd, size_t limit_mib, struct bytes *bytes, struct problem *problem);

/* Likewise; "-" is standard input. */
bool input_read_file(const char *path, size_t limit_mib, struct bytes *bytes,
                     struct problem *problem);

/* The same text without the byte order mark that some editors put first. */
struct bytes input_without_bom(struct bytes text);

/* Arguments that end in NULs, as /proc has them, as one string for the caller to free. */
char *command_line(struct bytes arguments);

#endif
