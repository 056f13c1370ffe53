/* held.h - pointers that only the kernel holds, as the collector sees them. */
#ifndef GL_HELD_H
#define GL_HELD_H

#include "scan/os/sys.h"

/* `what` is a static phrase such as "epoll registration"; `key` a descriptor or id, or -1. */
typedef void gl_held_visitor(void *context, uintptr_t word, const char *what, int key);

/* Before marking starts, with the program running, on the thread that runs the cycle: forgets what
 * the kernel has let go of, and looks for channels that no wrapper saw. Returns NULL, or a static
 * string that says why reclaiming is unsafe. */
const char *gl_held_refresh(void);

/* Visits every held word: with the program running, and again, `stopped`, in the final pause,
 * where the cost should follow what changed since the first visit if `only_new` is set. Returns
 * NULL, or a static string that says why the words are incomplete. */
const char *gl_held_visit(gl_held_visitor *visit, void *context, bool stopped, bool only_new);

/* Whether the kernel may write to the heap outside any system call (AIO, io_uring). */
bool gl_held_asynchronous_io(void);

/* Around fork. */
void gl_held_lock(void);
void gl_held_unlock(bool in_child);

#endif
