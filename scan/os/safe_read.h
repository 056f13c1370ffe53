/* safe_read.h - copying from an address that the program supplied, which may be bad.
 *
 * Signals  Everything here is async-signal-safe, needs no TLS, and works with faults blocked.
 * Races    Another thread may unmap or protect the memory at any time. The fault is then caught
 *          (guard.h), and a thread that blocks faults has the kernel copy instead. Only if a
 *          seccomp filter refuses that too must the page stay as it was probed. */
#ifndef GL_SAFE_READ_H
#define GL_SAFE_READ_H

#include "scan/os/sys.h"

enum gl_read_method {
    GL_READ_UNDECIDED,
    GL_READ_DIRECTLY,    /* no system call; the caller's faults must lead to gl_guard_catch */
    GL_READ_AFTER_PROBE, /* the same, after gl_is_readable */
    GL_READ_BY_KERNEL,
};

/* Lets a series of reads share the system calls that choose a method. It may start as zero, and
 * must not outlive a change of the signal mask or of the mappings. */
struct gl_reader {
    bool (*is_trusted)(uintptr_t address); /* optional: such a page is always read directly */
    enum gl_read_method method;
    uintptr_t probed_until;
};

/* Returns how many of the bytes could be copied. With a NULL `reader` it costs a system call or
 * two for each page, and a bad address raises no signal, not even one that is caught. */
size_t gl_safe_read_some(struct gl_reader *reader, void *to, uintptr_t from, size_t size);

static inline bool gl_safe_read(void *to, uintptr_t from, size_t size)
{
    return gl_safe_read_some(NULL, to, from, size) == size;
}

/* The probe. Costs a short system call for each page of the range. */
bool gl_is_readable(uintptr_t start, size_t size);

/* Has the kernel compare an aligned word, which is free of races under any filter. False if the
 * word cannot be read. */
bool gl_word_equals(uintptr_t address, uint32_t expected);

#endif
