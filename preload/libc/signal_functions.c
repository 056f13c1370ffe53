#include "preload/libc/signal_functions.h"

#include "preload/libc/effects.h"
#include "preload/linker/next.h"
#include "preload/process/fork.h"
#include "preload/process/program_threads.h"
#include "scan/barrier/dispatch.h"
#include "scan/threads/altstack.h"

#include <setjmp.h>

static _Atomic uint64_t interrupting; /* by siginterrupt */

long gl_change_action(int number, const struct gl_action *action, struct gl_action *previous)
{
    struct gl_action wanted = action ? *action : (struct gl_action){0}, old = {0};
    bool unrecorded = gl_in_vfork_child();
    if (!unrecorded)
        gl_keep_stack_writable();
    long result = gl_actions_change(number, action ? &wanted : NULL, &old, unrecorded);
    if (result == 0 && previous)
        *previous = old;
    return result;
}

long gl_change_altstack(const stack_t *stack, stack_t *previous)
{
    stack_t wanted = stack ? *stack : (stack_t){0}, old = {0};
    if (gl_in_vfork_child())
        return gl_program_syscall(SYS_sigaltstack, (long)stack, (long)previous, 0, 0, 0, 0);
    gl_keep_stack_writable();
    if (wanted.ss_flags & ~(SS_DISABLE | SS_ONSTACK)) /* SS_AUTODISARM hides it while in use */
        gl_new_stack(
            (struct gl_range){(uintptr_t)wanted.ss_sp, (uintptr_t)wanted.ss_sp + wanted.ss_size});
    long result = gl_altstack_exchange(stack ? &wanted : NULL, &old);
    if (result == 0 && previous)
        *previous = old;
    return result;
}

static int change(int number, const struct sigaction *action, struct sigaction *previous)
{
    struct gl_action wanted = {0}, old = {0};
    if (action)
        wanted = (struct gl_action){(uintptr_t)action->sa_handler,
                                    (unsigned)action->sa_flags | GL_SA_RESTORER, gl_sigreturn,
                                    action->sa_mask.__val[0]};
    bool reserved = number == GL_STOP_SIGNAL || number == GL_STOP_SIGNAL - 1; /* by glibc */
    long result = reserved ? -EINVAL : gl_change_action(number, action ? &wanted : NULL, &old);
    if (result == 0 && previous)
        *previous = (struct sigaction){.sa_handler = (sighandler_t)old.handler,
                                       .sa_flags = (int)old.flags,
                                       .sa_restorer = old.restorer,
                                       .sa_mask.__val[0] = old.mask};
    return (int)gl_as_libc(result);
}

GL_EXPORT int sigaction(int number, const struct sigaction *action, struct sigaction *previous)
{
    return change(number, action, previous);
}

GL_ALIAS(__sigaction, sigaction);

static uint64_t bit_of(int number)
{
    return number >= 1 && number <= GL_SIGNAL_MAX ? GL_SIGNAL_BIT(number) : 0;
}

static sighandler_t set_handler(int number, sighandler_t handler, unsigned flags, uint64_t mask)
{
    struct sigaction action = {
        .sa_handler = handler, .sa_flags = (int)flags, .sa_mask.__val[0] = mask};
    struct sigaction previous = {0};
    if (handler == SIG_ERR) {
        errno = EINVAL;
        return SIG_ERR;
    }
    return change(number, &action, &previous) < 0 ? SIG_ERR : previous.sa_handler;
}

GL_EXPORT sighandler_t signal(int number, sighandler_t handler)
{
    return set_handler(number, handler, interrupting & bit_of(number) ? 0 : SA_RESTART,
                       bit_of(number));
}

GL_ALIAS(bsd_signal, signal);
GL_ALIAS(ssignal, signal);

GL_EXPORT sighandler_t sysv_signal(int number, sighandler_t handler)
{
    return set_handler(number, handler, SA_RESETHAND | SA_NODEFER, 0);
}

GL_ALIAS(__sysv_signal, sysv_signal);

GL_EXPORT int sigignore(int number)
{
    return set_handler(number, SIG_IGN, 0, 0) == SIG_ERR ? -1 : 0;
}

GL_EXPORT sighandler_t sigset(int number, sighandler_t handler)
{
    sigset_t set = {.__val[0] = bit_of(number)}, blocked;
    struct sigaction action = {.sa_handler = handler}, previous = {0};
    bool holds = handler == SIG_HOLD;
    if (change(number, holds ? NULL : &action, &previous) < 0 ||
        sigprocmask(holds ? SIG_BLOCK : SIG_UNBLOCK, &set, &blocked) < 0)
        return SIG_ERR;
    return sigismember(&blocked, number) ? SIG_HOLD : previous.sa_handler;
}

GL_EXPORT int siginterrupt(int number, int interrupts)
{
    struct sigaction action = {0};
    if (change(number, NULL, &action) < 0)
        return -1;
    if (interrupts)
        interrupting |= bit_of(number);
    else
        interrupting &= ~bit_of(number);
    action.sa_flags = interrupts ? action.sa_flags & ~SA_RESTART : action.sa_flags | SA_RESTART;
    return change(number, &action, NULL);
}

GL_EXPORT int sigaltstack(const stack_t *stack, stack_t *previous)
{
    return (int)gl_as_libc(gl_change_altstack(stack, previous));
}

/* NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): glibc's name */
void __longjmp_chk(sigjmp_buf target, int value);

GL_NEXT(__longjmp_chk);
GL_NEXT(siglongjmp);

/* glibc allows a jump to a lower address only from what the kernel calls the alternate stack. */
GL_EXPORT void __longjmp_chk(sigjmp_buf target, int value)
{
    if (gl_altstack_is_hidden())
        gl_next(siglongjmp)(target, value);
    gl_next(__longjmp_chk)(target, value);
}
