#include "scan/os/guard.h"

#include "scan/os/bounds.h"
#include "scan/os/lock.h"

static struct guard {
    _Alignas(64) _Atomic uintptr_t thread_pointer; /* 0 when unused */
    uintptr_t stack_pointer;
} guards[GL_MARKERS_MAX];

bool gl_guarded(unsigned slot, void (*body)(void *), void *argument)
{
    gl_poke(&guards[slot].thread_pointer, gl_cpu_thread_pointer());
    bool finished = gl_cpu_try(argument, body, &guards[slot].stack_pointer);
    gl_poke(&guards[slot].thread_pointer, 0);
    return finished;
}

static _Atomic bool has_handler;

void gl_guard_handler_installed(void)
{
    has_handler = true;
}

bool gl_guard_has_handler(void)
{
    return has_handler;
}

static _Atomic uint64_t sent;

void gl_guard_open(void)
{
    gl_signal_mask(SIG_UNBLOCK, GL_FAULT_SIGNALS);
}

void gl_guard_close(void)
{
    gl_signal_mask(SIG_BLOCK, GL_FAULT_SIGNALS);
    for (uint64_t rest = atomic_exchange(&sent, 0); rest; rest &= rest - 1)
        gl_sys(SYS_kill, gl_sys(SYS_getpid), __builtin_ctzl(rest) + 1);
}

void gl_guard_keep_sent(int number)
{
    sent |= GL_SIGNAL_BIT(number);
}

bool gl_guard_catch(ucontext_t *context)
{
    if (*gl_context_pc(context) == (uintptr_t)gl_cpu_copying) {
        *gl_context_pc(context) = (uintptr_t)gl_cpu_copied;
        return true;
    }
    /* Not through memory: a thread that the program cloned itself may have no control block. */
    uintptr_t self = gl_cpu_thread_pointer_register();
    for (unsigned slot = 0; self && slot < GL_MARKERS_MAX; slot++) {
        if (gl_peek(&guards[slot].thread_pointer) == self) {
            *gl_context_sp(context) = guards[slot].stack_pointer;
            *gl_context_pc(context) = (uintptr_t)gl_cpu_try_failed;
            return true;
        }
    }
    return false;
}
