/* held.h - pointers that only the kernel holds, such as epoll data or a message in a pipe.
 *
 * The *ledger* (ledger.h) records each such word, and is a root. libc's wrappers add to it
 * (updates.h). A *survey* (survey.h) asks the kernel what it still holds: that drops the words
 * which have come back, and finds those which no wrapper reported (unreported.h).
 *
 * Threads  Refreshing, confirming and a stopped visit examine the program's descriptors, so they
 *          run on a program thread that defers stops, or on a service thread while the proxy
 *          exists.
 * Locking  All take the ledger's lock themselves, which is held across fork. */
#ifndef GL_HELD_H
#define GL_HELD_H

#include "scan/os/sys.h"

/* `what` is a static phrase such as "epoll registration"; `key` a descriptor or id, or -1. */
typedef void gl_held_visitor(void *context, uintptr_t word, const char *what, int key);

/* How far a cycle goes to find every word. Short of exactness, it fails only for asynchronous
 * requests that cannot be seen, and examines no descriptor in a pause. */
enum gl_held_effort {
    GL_HELD_POLL_ONLY,     /* asks only whether a pipe is empty */
    GL_HELD_READ_MESSAGES, /* reads pipes and sockets, unless a splice might stall that */
    GL_HELD_EXACT,         /* reads them in any case, and in the final pause too */
};

/* Before marking starts, with the program running, on the thread that runs the cycle: forgets what
 * the kernel has let go of, and looks for channels that no wrapper saw. Returns NULL, or a static
 * string that says why reclaiming is unsafe. `heap_bytes` is how much of the heap is in use. */
const char *gl_held_refresh(size_t heap_bytes, enum gl_held_effort effort);

/* Reads the watched files (unreported.h). gl_held_visit does so itself,
 * unless `only_new`: then it must be done before dirty pages are listed, since a sleeping reader
 * may move a word from the file to a page at any time. */
void gl_held_read_watched(bool stopped);

/* Visits the pages that the kernel may have written past the barrier since the last call. They are
 * dirty, may lie anywhere, and may be unmapped by now. */
void gl_held_harvest_pinned(gl_range_visitor *visit, void *context);

/* Visits every held word: with the program running, and again, `stopped`, in the final pause,
 * where `only_new` limits it to what the kernel was given since the last running visit. Returns
 * NULL, or a static string that says why the words are incomplete. */
const char *gl_held_visit(gl_held_visitor *visit, void *context, bool stopped, bool only_new);

/* With the world stopped: visits at least the buffers of asynchronous requests, whatever the
 * effort. Returns NULL, or a static string that says why some may be missing. */
const char *gl_held_visit_buffers(gl_held_visitor *visit, void *context);

/* Whether the kernel may have pinned buffers that a thread has yet to record. VmPin does not tell:
 * io_uring leaves out those of a process that may lock memory without limit. */
bool gl_held_is_recording(void);

/* Whether `word` points to a block that the coming sweep would take. */
typedef bool gl_held_doomed(void *context, uintptr_t word);

/* Between the final pause and the sweep, with the program running: looks again for what reached the
 * kernel unseen during marking. Returns NULL, or a static string that says why not to sweep. */
const char *gl_held_confirm(gl_held_doomed *doomed, void *context);

/* For each line of /proc/PID/maps whose name starts with "anon_inode:" or "/[aio]". Returns NULL,
 * or a static string that says why reclaiming is unsafe while that mapping exists. */
const char *gl_held_check_mapping(uintptr_t start, uint64_t inode, const char *name);

/* Whether sent messages are searched for pointers, as they are at first. Without that, a block
 * that only a message points to may be condemned. Async-signal-safe. */
void gl_held_search_messages(bool search);
bool gl_held_searches_messages(void);

/* Around fork. */
void gl_held_lock(void);
void gl_held_unlock(bool in_child);

/* In the child of a fork that took no lock. */
void gl_held_after_bare_fork(void);

#endif
