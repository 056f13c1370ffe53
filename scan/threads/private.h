/* private.h - the state that the files of scan/threads share. No other module includes this. */
#ifndef GL_THREADS_PRIVATE_H
#define GL_THREADS_PRIVATE_H

#include "scan/threads/threads.h"

extern struct gl_threads {
    struct gl_lock lock;
    struct gl_thread *_Atomic first;
    int pid;
    ptrdiff_t rseq_offset;
    _Atomic bool sealed, nested_stacks, shares_tls;
} gl_threads;

/* Without the lock, it may miss a record while others come or go. */
struct gl_thread *gl_thread_find(int tid);

/* Why a thread whose call returns must not go straight back to the program. The trampoline's
 * assembly reads this word, and enters the handler if it has changed. */
enum { GL_ATTEND_STOP = 1, GL_ATTEND_DISPATCH = 2 };
extern _Atomic uint32_t gl_attention;

/* The stop signal, as a thread sends it to itself. */
extern const siginfo_t gl_self_stop;

#endif
