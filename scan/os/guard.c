#include "scan/os/guard.h"

#include "scan/os/bounds.h"
#include "scan/os/lock.h"

static struct guard {
    _Alignas(64) _Atomic uintptr_t thread_pointer; /* 0 when unused */
    uintptr_t stack_pointer;
} guards[GL_MARKERS_MAX + GL_ASSISTANTS_MAX];

bool gl_guarded(unsigned slot, void (*body)(void *), void *argument)
{
    gl_store_relaxed(&guards[slot].thread_pointer, gl_cpu_thread_pointer());
    bool finished = gl_cpu_try(argument, body, &guards[slot].stack_pointer);
    gl_store_relaxed(&guards[slot].thread_pointer, 0);
    return finished;
}

void gl_guard_after_fork(void)
{
    for (size_t slot = 0; slot < GL_COUNT(guards); slot++)
        gl_store_relaxed(&guards[slot].thread_pointer, 0);
}

static _Atomic bool has_handler;

void gl_guard_set_has_handler(bool installed)
{
    has_handler = installed;
}

bool gl_guard_has_handler(void)
{
    return has_handler;
}

/* A SIGSEGV and a SIGBUS. A second one merges with the first, as it would in the kernel. */
enum { EMPTY, CHANGING, FULL };
static struct kept {
    _Atomic int state;
    siginfo_t info;
} sent[2];

void gl_guard_open(void)
{
    gl_signal_mask(SIG_UNBLOCK, GL_FAULT_SIGNALS);
}

void gl_guard_close(void)
{
    gl_signal_mask(SIG_BLOCK, GL_FAULT_SIGNALS);
    for (struct kept *kept = sent; kept < sent + GL_COUNT(sent); kept++) {
        if (!atomic_compare_exchange_strong(&kept->state, &(int){FULL}, CHANGING))
            continue;
        siginfo_t info = kept->info;
        kept->state = EMPTY;
        gl_signal_process(&info);
    }
}

void gl_guard_keep_sent(const siginfo_t *info)
{
    struct kept *kept = &sent[info->si_signo == SIGBUS];
    if (!atomic_compare_exchange_strong(&kept->state, &(int){EMPTY}, CHANGING))
        return;
    kept->info = *info;
    kept->state = FULL;
}

bool gl_guard_catch(ucontext_t *context)
{
    if (*gl_context_pc(context) == (uintptr_t)gl_cpu_copying) {
        *gl_context_pc(context) = (uintptr_t)gl_cpu_copied;
        return true;
    }
    /* Not through memory: a thread that the program cloned itself may have no control block. */
    uintptr_t self = gl_cpu_thread_pointer_register();
    for (unsigned slot = 0; self && slot < GL_COUNT(guards); slot++) {
        if (gl_load_relaxed(&guards[slot].thread_pointer) == self) {
            *gl_context_sp(context) = guards[slot].stack_pointer;
            *gl_context_pc(context) = (uintptr_t)gl_cpu_try_failed;
            return true;
        }
    }
    return false;
}
