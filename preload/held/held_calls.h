/* held_calls.h - the system calls that give the kernel a pointer to keep.
 *
 * A wrapper calls gl_held_before, makes the call, and passes the same arguments to gl_held_after.
 * It may skip the last step if the call never returns.
 *
 * Signals  All three are async-signal-safe, leave errno alone and are no cancellation points. */
#ifndef GL_HELD_CALLS_H
#define GL_HELD_CALLS_H

#include "scan/os/sys.h"

struct gl_held_ticket {
    uint64_t since;  /* the ledger's clock */
    size_t recorded; /* what was done ahead of the call, and may need undoing */
};

bool gl_held_wants(long number);
void gl_held_before(long number, const long args[6], struct gl_held_ticket *ticket);

/* `result` is -errno on failure. */
void gl_held_after(long number, const long args[6], long result, struct gl_held_ticket *ticket);

#endif
