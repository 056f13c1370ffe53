/* binary.h - whether the dynamic loader will preload gleaner into a program. */
#ifndef TOOLS_LAUNCH_BINARY_H
#define TOOLS_LAUNCH_BINARY_H

#include <stdbool.h>

/* Every string is malloc'ed or NULL. */
struct binary {
    char *path;     /* the file that the name stands for */
    char *image;    /* the ELF file that runs: `path`, or a script's interpreter */
    char *obstacle; /* why it cannot run under gleaner */
    int status;     /* the exit status that goes with the obstacle */
    bool unread;    /* it may be executed but not read, so nothing more is known */
};

/* Searches PATH as execvp does, and follows #! lines, through env too. */
void binary_inspect(const char *name, struct binary *binary);
void binary_free(struct binary *binary);

#endif
