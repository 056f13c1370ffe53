/* root_label.h - how a root is named in reports. */
#ifndef GL_ROOT_LABEL_H
#define GL_ROOT_LABEL_H

#include "scan/os/sys.h"

enum gl_root_kind {
    GL_ROOT_DATA,      /* a module's data or bss, or a private mapping of another file */
    GL_ROOT_STACK,     /* a thread's stack, with the TLS above it */
    GL_ROOT_REGISTERS, /* a thread's */
    GL_ROOT_MAPPING,   /* anonymous or shared; the main thread's TLS is in one of these */
    GL_ROOT_KERNEL,
};

struct gl_root {
    enum gl_root_kind kind;
    struct gl_range mapping; /* where there is one */
    const char *what;        /* GL_ROOT_KERNEL: as in held.h */
    int key;                 /* a thread's id, or as in held.h */
};

/* `at` is 0 for registers and for the kernel. */
typedef void gl_root_visitor(void *context, const struct gl_root *root, uintptr_t at,
                             uintptr_t address);

#endif
