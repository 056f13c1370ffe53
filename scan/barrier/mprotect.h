/* mprotect.h - what the mprotect barrier's files share. To open a page is to make it writable
 * again.
 *
 * Locking  One lock, for the cards, the pins and the lists of stacks and changes. It is held only
 *          where no handler can run, and never while writing to the program's memory.
 * Signals  These run in the handler, or with every signal blocked.
 * Fork     The lock is not held across fork; the child resets it. */
#ifndef GL_MPROTECT_H
#define GL_MPROTECT_H

#include "scan/barrier/dispatch.h"
#include "scan/barrier/remapping.h"
#include "scan/heap/heap.h"

/* Opens every page and ends dispatch. The collector has to begin again. */
void gl_mprotect_lapse(void);

/* Keeps the pages of a stack writable from now on. */
void gl_mprotect_exempt(struct gl_range stack);

/* Opens the ranges, and keeps them open for as long as the thread is in the trampoline. */
void gl_mprotect_pin(struct gl_thread *thread, const struct gl_range *ranges, size_t count);

/* Makes a call that changes the mappings or their protection. */
long gl_mprotect_remap(const struct gl_request *request, const struct gl_remapping *change);

/* Opens the page if the signal is a write to an armed one. Returns whether to retry the write. */
bool gl_mprotect_on_fault(const siginfo_t *info, ucontext_t *context);

#endif
