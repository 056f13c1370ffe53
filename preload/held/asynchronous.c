/* Native AIO and io_uring. glibc has no functions for them, so these come from syscall(). */
#include "preload/held/observers.h"
#include "scan/held/aio.h"
#include "scan/held/uring_instances.h"
#include "scan/runtime/requests.h"

void gl_before_io_setup(const struct gl_held_call *call)
{
    (void)call;
    gl_collector_asynchronous_io_begins();
}

void gl_after_io_setup(const struct gl_held_call *call)
{
    struct gl_ledger *ledger = call->result == 0 ? gl_held_enter() : NULL;
    if (!ledger)
        return;
    gl_aio_created(ledger, *(const uintptr_t *)call->args[1]);
    gl_held_leave();
}

void gl_before_io_submit(const struct gl_held_call *call)
{
    struct gl_ledger *ledger = call->args[1] > 0 ? gl_held_enter() : NULL;
    if (!ledger)
        return;
    call->ticket->recorded = gl_aio_submit(ledger, (uintptr_t)call->args[0],
                                           (uintptr_t)call->args[2], (size_t)call->args[1]);
    gl_held_leave();
}

void gl_after_io_submit(const struct gl_held_call *call)
{
    size_t taken = call->result > 0 ? (size_t)call->result : 0;
    struct gl_ledger *ledger = taken < call->ticket->recorded ? gl_held_enter() : NULL;
    if (!ledger)
        return;
    gl_aio_withdraw(ledger, (uintptr_t)call->args[0],
                    (uintptr_t)call->args[2] + taken * sizeof(void *),
                    call->ticket->recorded - taken);
    gl_held_leave();
}

void gl_before_io_destroy(const struct gl_held_call *call)
{
    if (!gl_held_enter())
        return;
    gl_aio_closing((uintptr_t)call->args[0]);
    gl_held_leave();
}

void gl_after_io_destroy(const struct gl_held_call *call)
{
    struct gl_ledger *ledger = call->result == 0 ? gl_held_enter() : NULL;
    if (!ledger)
        return;
    gl_aio_closed(ledger, (uintptr_t)call->args[0]);
    gl_held_leave();
}

void gl_before_io_uring_setup(const struct gl_held_call *call)
{
    (void)call;
    gl_rings_creating();
}

/* A program that only tries for a ring, and is refused, keeps the mprotect barrier. */
void gl_after_io_uring_setup(const struct gl_held_call *call)
{
    if (call->result >= 0)
        gl_collector_asynchronous_io_begins();
    gl_rings_created(call->result, (const struct io_uring_params *)call->args[1]);
}

void gl_before_io_uring_enter(const struct gl_held_call *call)
{
    if ((unsigned)call->args[1] > 0)
        gl_rings_enter((int)call->args[0], (unsigned)call->args[3], true);
}

void gl_after_io_uring_enter(const struct gl_held_call *call)
{
    gl_rings_enter((int)call->args[0], (unsigned)call->args[3], false);
}

void gl_before_io_uring_register(const struct gl_held_call *call)
{
    (void)call;
    gl_rings_registering();
}

void gl_after_io_uring_register(const struct gl_held_call *call)
{
    gl_rings_registered(call->result, (int)call->args[0], (unsigned)call->args[1],
                        (uintptr_t)call->args[2], (unsigned)call->args[3]);
}
