/* blocking.h - calls the next definition of a blocking function, with the thread on record as a
 * waiter, which a stop need not signal (scan/threads/waiters.h).
 *
 *     GL_BLOCKING(write, write);         at file scope: the function, and its system call
 *     gl_block(write, fd, buffer, size);
 *
 * Locking  None.
 * Signals  Async-signal-safe, and a cancellation point, if the function is. */
#ifndef GL_BLOCKING_H
#define GL_BLOCKING_H

#include "preload/linker/next.h"
#include "scan/threads/waiters.h"

struct gl_blocking {
    struct gl_next *next;
    long number; /* of its system call, for when that cannot be read from glibc's code */
    enum gl_wait_kind kind;
    _Atomic enum { GL_OWNER_UNKNOWN, GL_OWNER_GLIBC, GL_OWNER_OTHER } owner;
};

/* `named` are the system call's arguments, or NULL if they are the function's. */
long gl_block_in(struct gl_blocking *blocking, const long args[GL_WAIT_ARGUMENTS],
                 const long named[GL_SYSCALL_ARGUMENTS]);

#define GL_BLOCKING_AS(function, call, how)              \
    GL_NEXT(function);                                   \
    static struct gl_blocking gl_blocking_##function = { \
        .next = &gl_next_##function, .number = SYS_##call, .kind = (how)}
#define GL_BLOCKING(function, call) GL_BLOCKING_AS(function, call, GL_WAIT_PLAIN)

#define GL_WORDS_PADDED(a, b, c, d, e, f, g, ...) \
    ((const long[]){(long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f), (long)(g)})
#define GL_WORDS(...) GL_WORDS_PADDED(__VA_ARGS__, 0, 0, 0, 0, 0, 0, 0)

#define gl_block(function, ...) gl_block_in(&gl_blocking_##function, GL_WORDS(__VA_ARGS__), NULL)

#endif
