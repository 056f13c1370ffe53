/* resumption.h - how to carry on with a system call that a stop interrupted, so that the program
 * sees no EINTR, short transfer or wrong timeout.
 *
 * The call becomes a series of steps, each a system call. gl_call_absorb takes in the result of
 * one, and gl_call_plan gives the next, until the call is finished. The caller makes the steps.
 *
 * Ownership  A step may point into its gl_call, which must therefore stay in place.
 * Signals    Everything here is async-signal-safe, and writes to none of the program's memory. */
#ifndef GL_RESUMPTION_H
#define GL_RESUMPTION_H

#include "scan/syscalls/syscall_table.h"

#include <poll.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <ucontext.h>

GL_INLINE struct gl_request gl_request_of(ucontext_t *context, long number)
{
    struct gl_request request = {.number = number};
    for (unsigned i = 0; i < GL_SYSCALL_ARGUMENTS; i++)
        request.args[i] = *gl_context_argument(context, i);
    return request;
}

struct gl_call {
    struct gl_request request; /* as the program made it */
    bool begun;                /* the kernel has blocked in it, so a real signal interrupts it */
    bool interrupted;          /* it last ended with EINTR, which SA_RESTART does not undo */
    bool polling;              /* the current step waits for a socket that has a timeout */
    bool ready;                /* that wait is over */
    bool finished;
    long result;       /* once finished */
    size_t moved;      /* by the earlier steps of a transfer */
    size_t enough;     /* a low-water mark that ends it, or 0 */
    uint64_t start_ns; /* 0 until known */
    /* What the current step's arguments point to. */
    struct timespec timeout;
    struct pollfd socket;
    struct iovec segment;
    struct msghdr message;
};

/* Takes in the result of a step. `signalled` says that a signal arrived as it returned. */
void gl_call_absorb(struct gl_call *call, long result, bool signalled);

/* The next step of an unfinished call. Returns whether its result must go through gl_call_absorb,
 * rather than straight to the program. */
bool gl_call_plan(struct gl_call *call, struct gl_request *step);

#endif
