#include "scan/threads/sigactions.h"

#include "scan/os/guard.h"
#include "scan/os/lock.h"
#include "scan/os/service.h"

#include <errno.h>

static struct {
    struct gl_lock lock;
    _Atomic bool taken_over;
    bool given_back;
    uint64_t always, when_fatal;
    _Atomic uint64_t open;
    _Atomic uint64_t handled; /* those for which the kernel has gl_on_signal, as last seen */
    struct gl_action program[GL_SIGNAL_MAX + 1]; /* valid while the kernel has gl_on_signal */
    struct gl_action displaced[GL_SIGNAL_MAX + 1];
} actions;

bool gl_handlers_cannot_run(void)
{
    uint64_t mask = GL_ALL_SIGNALS; /* if a seccomp filter forbids asking */
    gl_sys(SYS_rt_sigprocmask, SIG_BLOCK, NULL, &mask, sizeof mask);
    return (mask | actions.open | GL_FAULT_SIGNALS | GL_UNCATCHABLE_SIGNALS) == GL_ALL_SIGNALS ||
           gl_on_service_thread();
}

static void lock(void)
{
    GL_CHECK("lock.signals", gl_handlers_cannot_run());
    gl_lock(&actions.lock, GL_RANK_SIGACTIONS);
}

static uint64_t enter(void)
{
    uint64_t mask = gl_signal_mask(SIG_SETMASK, GL_ALL_SIGNALS);
    lock();
    return mask;
}

static void leave(uint64_t mask)
{
    gl_unlock(&actions.lock);
    gl_signal_mask(SIG_SETMASK, mask);
}

static long exchange(int number, const struct gl_action *action, struct gl_action *previous)
{
    return gl_sys(SYS_rt_sigaction, number, action, previous, sizeof(uint64_t));
}

static bool is_ours(const struct gl_action *action)
{
    return action->handler == (uintptr_t)gl_on_signal;
}

static bool needs_taking(int number, const struct gl_action *action)
{
    uint64_t bit = GL_SIGNAL_BIT(number);
    return actions.taken_over && !is_ours(action) &&
           (actions.always & bit || gl_action_has_handler(action) ||
            (actions.when_fatal & bit && action->handler == (uintptr_t)SIG_DFL));
}

uint64_t gl_actions_unhandled(void)
{
    return actions.open & ~actions.handled;
}

/* Our handler runs on our alternate stack, with every signal blocked but the open ones. */
static struct gl_action ours_for(int number, const struct gl_action *action)
{
    uint64_t flags = action->flags & (SA_RESTART | SA_NOCLDSTOP | SA_NOCLDWAIT);
    if (number == GL_STOP_SIGNAL || !gl_action_has_handler(action))
        flags |= SA_RESTART;
    uint64_t open = GL_SIGNAL_BIT(number) & GL_WORKING_SIGNALS
                        ? actions.open
                        : gl_actions_unhandled() & ~action->mask;
    return (struct gl_action){(uintptr_t)gl_on_signal,
                              flags | SA_SIGINFO | SA_ONSTACK | GL_SA_RESTORER, gl_sigreturn,
                              ~open};
}

static void renew_masks(uint64_t signals)
{
    GL_CHECK_LOCKED(&actions.lock);
    for (; signals; signals &= signals - 1) {
        int number = __builtin_ctzl(signals) + 1;
        struct gl_action seen = {0}, ours = ours_for(number, &actions.program[number]);
        if (exchange(number, NULL, &seen) == 0 && is_ours(&seen))
            exchange(number, &ours, NULL);
    }
}

static void note_handling(int number, bool handled)
{
    uint64_t bit = GL_SIGNAL_BIT(number), before = gl_actions_unhandled();
    actions.handled = handled ? actions.handled | bit : actions.handled & ~bit;
    if (gl_actions_unhandled() != before)
        renew_masks(actions.handled & ~bit & ~GL_WORKING_SIGNALS);
}

static long install(int number, const struct gl_action *action, struct gl_action *previous)
{
    GL_CHECK_LOCKED(&actions.lock);
    if (!needs_taking(number, action)) {
        long result = exchange(number, action, previous);
        note_handling(number, is_ours(action));
        return result;
    }
    note_handling(number, !(GL_SIGNAL_BIT(number) & GL_UNCATCHABLE_SIGNALS));
    struct gl_action ours = ours_for(number, action);
    long result = exchange(number, &ours, previous);
    if (result == 0 && previous && is_ours(previous))
        *previous = actions.program[number];
    if (result == 0) {
        actions.program[number] = *action;
        actions.program[number].mask &= ~GL_UNCATCHABLE_SIGNALS;
    }
    return result;
}

static bool adopt(int number)
{
    struct gl_action seen = {0}, replaced = {0};
    if (exchange(number, NULL, &seen) < 0 || !needs_taking(number, &seen))
        return false;
    actions.displaced[number] = actions.program[number];
    /* glibc's own calls take no lock of ours: if one came in between, its action must win. */
    while (install(number, &seen, &replaced) == 0 && !is_ours(&replaced) &&
           memcmp(&seen, &replaced, sizeof seen) != 0) {
        seen = replaced;
        if (install(number, &seen, NULL) < 0 || !needs_taking(number, &seen))
            break;
    }
    return true;
}

bool gl_actions_adopt(uint64_t signals)
{
    bool any = false;
    uint64_t mask = enter();
    for (signals &= ~GL_UNCATCHABLE_SIGNALS; signals; signals &= signals - 1)
        any |= adopt(__builtin_ctzl(signals) + 1);
    leave(mask);
    return any;
}

void gl_actions_take_over(uint64_t always, uint64_t when_fatal)
{
    uint64_t mask = enter();
    actions.always |= always | GL_SIGNAL_BIT(GL_STOP_SIGNAL) | GL_FAULT_SIGNALS;
    actions.when_fatal |= when_fatal;
    actions.taken_over = !actions.given_back;
    leave(mask);
    gl_actions_adopt(GL_ALL_SIGNALS);
    if (actions.taken_over)
        gl_guard_set_has_handler(true);
}

bool gl_actions_taken_over(void)
{
    return actions.taken_over;
}

void gl_actions_open(void)
{
    uint64_t mask = enter();
    actions.open = (GL_SIGNAL_BIT(GL_FIRST_QUEUED_SIGNAL) - 1) & ~GL_SYNCHRONOUS_SIGNALS;
    renew_masks(actions.taken_over ? actions.handled : 0);
    leave(mask);
}

uint64_t gl_actions_open_signals(void)
{
    return actions.open;
}

void gl_actions_give_back(void)
{
    uint64_t mask = enter();
    for (int number = 1; number <= GL_SIGNAL_MAX && actions.taken_over; number++) {
        struct gl_action seen = {0};
        /* A stop signal may still be on its way. */
        if (number != GL_STOP_SIGNAL && exchange(number, NULL, &seen) == 0 && is_ours(&seen))
            exchange(number, &actions.program[number], NULL);
    }
    actions.taken_over = false;
    actions.given_back = true;
    gl_guard_set_has_handler(
        false); /* so reads only probe, which needs no call that may be fatal */
    leave(mask);
}

bool gl_actions_give_back_ignored(void)
{
    bool any = false;
    for (uint64_t rest = GL_SYNCHRONOUS_SIGNALS; rest && actions.taken_over; rest &= rest - 1) {
        int number = __builtin_ctzl(rest) + 1;
        if (gl_actions_handler_of(number) != (uintptr_t)SIG_IGN)
            continue;
        struct gl_action seen = {0};
        uint64_t mask = enter();
        if (exchange(number, NULL, &seen) == 0 && is_ours(&seen))
            any |= exchange(number, &actions.program[number], NULL) == 0;
        leave(mask);
    }
    return any;
}

long gl_actions_change(int number, const struct gl_action *action, struct gl_action *previous,
                       bool unrecorded)
{
    if (number < 1 || number > GL_SIGNAL_MAX)
        return -EINVAL;
    bool locks = !actions.given_back;
    uint64_t mask = locks ? enter() : 0;
    long result = action && !unrecorded && locks ? install(number, action, previous)
                                                 : exchange(number, action, previous);
    if (result == 0 && is_ours(previous))
        *previous = actions.program[number];
    if (locks)
        leave(mask);
    return result;
}

struct gl_action gl_actions_for_delivery(int number)
{
    lock();
    struct gl_action action = actions.program[number];
    if (action.flags & SA_RESETHAND && gl_action_has_handler(&action)) {
        actions.program[number].handler = (uintptr_t)SIG_DFL;
        install(number, &actions.program[number], NULL);
    }
    gl_unlock(&actions.lock);
    return action;
}

struct gl_action gl_actions_displaced(int number)
{
    if (number < 1 || number > GL_SIGNAL_MAX)
        return (struct gl_action){.handler = (uintptr_t)SIG_IGN};
    uint64_t mask = enter();
    adopt(number);
    struct gl_action action = actions.displaced[number];
    leave(mask);
    return action;
}

uintptr_t gl_actions_handler_of(int number)
{
    return __atomic_load_n(&actions.program[number].handler, __ATOMIC_RELAXED);
}

void gl_actions_restore_default(int number)
{
    uint64_t mask = enter();
    actions.when_fatal &= ~GL_SIGNAL_BIT(number);
    actions.always &= ~GL_SIGNAL_BIT(number);
    exchange(number, &(struct gl_action){.handler = (uintptr_t)SIG_DFL}, NULL);
    leave(mask);
}

void gl_actions_die_by(int number)
{
    gl_actions_restore_default(number);
    gl_signal_mask(SIG_UNBLOCK, GL_SIGNAL_BIT(number));
    gl_sys(SYS_tgkill, gl_sys(SYS_getpid), gl_sys(SYS_gettid), number);
    for (;;) /* the first process of a namespace ignores its own signals */
        gl_sys(SYS_exit_group, 128 + number);
}

void gl_actions_after_fork(void)
{
    actions.lock = (struct gl_lock){0};
}
