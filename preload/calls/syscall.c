/* syscall.c - syscall(), with all that the other wrappers do for the same calls. */
#include "preload/calls/effects.h"
#include "preload/held/held_calls.h"
#include "scan/cycle/inspect.h"
#include "scan/os/proc.h"
#include "scan/world/calls.h"
#include "scan/world/timed.h"

#include <stdarg.h>
#include <unistd.h>

static long make_call(long number, const long *args)
{
    return gl_program_syscall(number, args[0], args[1], args[2], args[3], args[4], args[5]);
}

/* The argument that points to a set of signals to block or wait for, or -1. */
static int set_argument(long number, const long *args)
{
    switch (number) {
    case SYS_rt_sigsuspend:
    case SYS_rt_sigtimedwait:
        return 0;
    case SYS_rt_sigprocmask:
        return (int)args[0] == SIG_UNBLOCK ? -1 : 1;
    case SYS_signalfd:
    case SYS_signalfd4:
        return 1;
    case SYS_ppoll:
        return 3;
    case SYS_epoll_pwait:
    case SYS_epoll_pwait2:
        return 4;
    default:
        return -1;
    }
}

static long make_blocking_call(long number, long *args)
{
    uint64_t set;
    int at = set_argument(number, args);
    if (at >= 0 && args[at] && !gl_collector_retired() &&
        gl_copy_in(&set, (uintptr_t)args[at], sizeof set) == 0) {
        set &= ~GL_SIGNAL_BIT(GL_STOP_SIGNAL);
        args[at] = (long)&set;
    }
    struct gl_request request = {.number = number};
    memcpy(request.args, args, sizeof request.args);
    if (number != SYS_futex && gl_call_sleeps(&request))
        gl_timed_call_begins();
    long result = make_call(number, args);
    gl_timed_call_ends();
    return result;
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
