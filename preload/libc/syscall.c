/* syscall.c - syscall(), with all that the other wrappers do for the same calls. */
#include "preload/held/held_calls.h"
#include "preload/libc/effects.h"
#include "preload/libc/signal_functions.h"
#include "scan/os/safe_read.h"
#include "scan/runtime/requests.h"
#include "scan/threads/trampoline.h"
#include "scan/threads/waiters.h"

#include <stdarg.h>
#include <unistd.h>

/* Copies of what a call's mask argument leads to. */
struct masks {
    uint64_t set;
    uintptr_t holder[3]; /* the set's address comes first */
};

static void let_stop_signal_through(struct gl_request *request, struct masks *copies)
{
    struct gl_syscall row = gl_syscall_of(request);
    uintptr_t *argument = &request->args[row.mask_at], address = *argument;
    if (row.mask == GL_NO_MASK || !address || gl_collector_retired())
        return;
    size_t words = row.reach == GL_REACHES_RING_WAIT ? 3 : row.reach == GL_REACHES_MASK ? 2 : 0;
    if (words && !gl_safe_read(copies->holder, address, words * sizeof address))
        return;
    address = words ? copies->holder[0] : address;
    if (!address || !gl_safe_read(&copies->set, address, sizeof copies->set) ||
        !(copies->set & GL_SIGNAL_BIT(GL_STOP_SIGNAL)))
        return;
    copies->set &= ~GL_SIGNAL_BIT(GL_STOP_SIGNAL);
    copies->holder[0] = (uintptr_t)&copies->set;
    *argument = words ? (uintptr_t)copies->holder : (uintptr_t)&copies->set;
}

static long make_blocking_call(long number, const long *given)
{
    struct gl_request request = {.number = number};
    struct masks copies;
    memcpy(request.args, given, sizeof request.args);
    let_stop_signal_through(&request, &copies);
    long args[GL_WAIT_ARGUMENTS] = {number};
    memcpy(&args[1], request.args, sizeof request.args);
    if (gl_call_sleeps(&request) || number == SYS_close) /* which may linger */
        return gl_wait_in(gl_program_syscall, args, &request, GL_WAIT_PLAIN);
    return gl_program_syscall(number, args[1], args[2], args[3], args[4], args[5], args[6]);
}

static long perform(long number, long *args)
{
    if (number == SYS_rt_sigaction && args[3] == sizeof(uint64_t))
        return gl_change_action((int)args[0], (const struct gl_action *)args[1],
                                (struct gl_action *)args[2]);
    if (number == SYS_sigaltstack)
        return gl_change_altstack((const stack_t *)args[0], (stack_t *)args[1]);
    if (!gl_held_wants(number))
        return make_blocking_call(number, args);
    struct gl_held_ticket ticket;
    gl_held_before(number, args, &ticket);
    long result = make_blocking_call(number, args);
    gl_held_after(number, args, result, &ticket);
    return result;
}

GL_EXPORT long syscall(long number, ...)
{
    struct gl_effect effect = {.number = number};
    va_list rest;
    va_start(rest, number);
    for (size_t i = 0; i < GL_COUNT(effect.args); i++)
        effect.args[i] = va_arg(rest, long);
    va_end(rest);
    gl_effect_before(&effect);
    long result;
    do
        result = perform(number, effect.args);
    while (result < 0 && gl_effect_retry(&effect, (int)-result));
    gl_effect_after(&effect, result);
    return gl_as_libc(result);
}
