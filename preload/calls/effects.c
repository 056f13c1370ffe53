#include "preload/calls/effects.h"

#include "preload/exit.h"
#include "preload/fork.h"
#include "preload/symbols.h"
#include "preload/threads.h"
#include "scan/barrier/remapping.h"
#include "scan/cycle/addresses.h"
#include "scan/cycle/choice.h"
#include "scan/cycle/clone.h"
#include "scan/cycle/collector.h"
#include "scan/os/filter.h"
#include "scan/os/habits.h"
#include "scan/os/privileges.h"
#include "scan/os/proc.h"
#include "scan/os/service.h"
#include "scan/world/timed.h"

#include <dlfcn.h>
#include <linux/close_range.h>
#include <linux/sched.h>
#include <linux/seccomp.h>
#include <sys/mman.h>
#include <sys/prctl.h>

static void step_aside(struct gl_effect *effect)
{
    effect->begun = GL_EFFECT_ASIDE;
    effect->token = gl_collector_step_aside();
}

static bool has_other_threads(void)
{
    long self = gl_sys(SYS_gettid);
    GL_FOR_THREADS(thread)
    {
        int tid = thread->tid;
        if (tid && tid != self && !thread->exiting && (tid < 0 || gl_is_own_thread(tid)))
            return true;
    }
    return false;
}

static bool unshares_descriptors(const struct gl_effect *effect)
{
    return (effect->number == SYS_unshare && effect->args[0] & CLONE_FILES) ||
           (effect->number == SYS_close_range && effect->args[2] & CLOSE_RANGE_UNSHARE);
}

/* The clerk can share only one table, and what it does not find there counts as released. */
static void after_unsharing_descriptors(void)
{
    if (!has_other_threads())
        return;
    gl_collector_halt("the program's threads have different descriptor tables");
    gl_services_do_without_clerk();
}

/* The collector's threads come back under the new filter, where the barriers are probed again. */
static void before_filter(struct gl_effect *effect, bool strict)
{
    if (gl_collector_retired() || gl_in_vfork_child() || (!strict && !effect->args[2]))
        return;
    if (strict || !gl_filter_spares_collector((uintptr_t)effect->args[2], gl_options.control)) {
        gl_collector_retire("the program installed a seccomp filter that forbids what cycles need",
                            gl_write_stats);
        return;
    }
    step_aside(effect);
    gl_forget_probes();
}

static void before_clone(struct gl_effect *effect)
{
    uint64_t flags = effect->number == SYS_clone ? (uint64_t)effect->args[0] : 0;
    if (effect->number == SYS_clone3 &&
        gl_copy_in(&flags, (uintptr_t)effect->args[0], sizeof flags) < 0)
        return;
    if (flags & (CLONE_VM | CLONE_SETTLS | CLONE_VFORK))
        return;
    effect->begun = GL_EFFECT_FORK;
    effect->token = gl_before_fork();
}

static void flag_remapped_spans(const struct gl_effect *effect)
{
    struct gl_request request = {.number = effect->number};
    memcpy(request.args, effect->args, sizeof request.args);
    struct gl_remapping change = gl_remapping_of(&request);
    for (size_t i = 0; change.span_flags && i < GL_COUNT(change.ranges); i++)
        gl_heap_flag(&gl_heap, change.ranges[i], change.span_flags);
}

static bool changes_credentials(long number)
{
    return number == SYS_setuid || number == SYS_setreuid || number == SYS_setresuid ||
           number == SYS_setgid || number == SYS_setregid || number == SYS_setresgid ||
           number == SYS_setgroups;
}

static bool limits_privileges(const struct gl_effect *effect)
{
    int option = effect->number == SYS_prctl ? (int)effect->args[0] : 0;
    return option == PR_SET_NO_NEW_PRIVS || option == PR_CAPBSET_DROP ||
           option == PR_SET_SECUREBITS;
}

/* Threads that cannot follow are replaced by new ones, which inherit the caller's privileges. */
static void follow_privileges(const struct gl_effect *effect)
{
    bool copies = changes_credentials(effect->number) || effect->number == SYS_capset;
    if (!(copies || limits_privileges(effect)) || !gl_service_count() || gl_in_vfork_child())
        return;
    bool followed = copies ? gl_privileges_copy(effect->number)
                           : gl_privileges_repeat(effect->number, effect->args);
    if (!followed && gl_collector_can_wait())
        gl_collector_come_back(gl_collector_step_aside());
}

static bool is_socket_timeout(const long *args)
{
    return (int)args[1] == SOL_SOCKET &&
           ((int)args[2] == SO_RCVTIMEO || (int)args[2] == SO_SNDTIMEO);
}

/* Whether the call would put /proc out of reach, or the pagemap. */
static bool shuts_out(const struct gl_effect *effect)
{
    if (effect->number == SYS_prctl)
        return (int)effect->args[0] == PR_SET_DUMPABLE && !effect->args[1] &&
               gl_sys(SYS_geteuid) != 0;
    return effect->number == SYS_chroot || effect->number == SYS_pivot_root ||
           (changes_credentials(effect->number) && gl_sys(SYS_geteuid) == 0);
}

void gl_effect_before(struct gl_effect *effect)
{
    const long *args = effect->args;
    if (!gl_collector_retired() && shuts_out(effect) && !gl_in_vfork_child())
        gl_collector_start();
    flag_remapped_spans(effect);
    switch (effect->number) {
    case SYS_unshare: /* both want a process with one thread */
    case SYS_setns:
        if (!gl_in_vfork_child())
            step_aside(effect);
        break;
    case SYS_close_range:
        if (unshares_descriptors(effect) && !gl_in_vfork_child())
            step_aside(effect);
        break;
    case SYS_prctl:
        if ((int)args[0] == PR_SET_SECCOMP)
            before_filter(effect, args[1] == SECCOMP_MODE_STRICT);
        if ((int)args[0] == PR_SET_SYSCALL_USER_DISPATCH)
            gl_collector_give_up(GL_BARRIER_MPROTECT);
        break;
    case SYS_seccomp:
        if ((int)args[0] == SECCOMP_SET_MODE_FILTER ||
            ((int)args[0] == SECCOMP_SET_MODE_STRICT && !args[1]))
            before_filter(effect, (int)args[0] == SECCOMP_SET_MODE_STRICT);
        break;
    case SYS_userfaultfd: /* a mapping can be registered only once */
        gl_collector_give_up(GL_BARRIER_UFFD);
        break;
    case SYS_fork:
    case SYS_clone:
    case SYS_clone3:
        before_clone(effect);
        break;
    case SYS_execve:
    case SYS_execveat:
        if (!gl_in_vfork_child() && !gl_collector_retired())
            gl_clone_make_way();
        break;
    case SYS_exit_group:
        gl_before_exit(0);
        break;
    case SYS_madvise:
        if (gl_advice_changes_inheritance((int)args[2]))
            gl_inheritance_changed = true;
        break;
    case SYS_rseq: /* the kernel writes there at any time, as it does to a stack */
        gl_new_stack(gl_range_at((uintptr_t)args[0], (uint32_t)args[1]));
        break;
    case SYS_setsockopt:
        if (is_socket_timeout(args))
            gl_socket_timeouts_used = true;
        break;
    default:
        break;
    }
}

bool gl_effect_retry(struct gl_effect *effect, int error)
{
    if ((effect->number == SYS_mmap || effect->number == SYS_mremap) && error == ENOMEM)
        return !effect->begun && gl_return_addresses();
    /* While the uffd barrier has one of two neighbouring mappings registered, they do not merge. */
    if (effect->number != SYS_mremap || error != EFAULT || effect->begun || !gl_service_count())
        return false;
    step_aside(effect);
    return true;
}

void gl_effect_after(struct gl_effect *effect, long result)
{
    if (effect->begun && result >= 0 && unshares_descriptors(effect) && !gl_collector_retired())
        after_unsharing_descriptors();
    if (effect->begun == GL_EFFECT_ASIDE)
        gl_collector_come_back(effect->token);
    if (effect->begun == GL_EFFECT_FORK)
        gl_after_fork(effect->token, result == 0);
    if (effect->number == SYS_mprotect || effect->number == SYS_pkey_mprotect)
        gl_protection_changes++;
    if (result >= 0)
        follow_privileges(effect);
}

/* ---- For jumps_x86_64.S, with the arguments of the function that they precede ---- */

void gl_before_exec(void);
void gl_before_dlopen(const char *path, int flags);
void gl_before_makecontext(const ucontext_t *context);

void gl_before_exec(void)
{
    gl_effect_before(&(struct gl_effect){.number = SYS_execve});
}

void gl_before_dlopen(const char *path, int flags)
{
    (void)path;
    gl_redirect_libc(flags & RTLD_DEEPBIND);
}

void gl_before_makecontext(const ucontext_t *context)
{
    uintptr_t start = (uintptr_t)context->uc_stack.ss_sp;
    gl_new_stack((struct gl_range){start, start + context->uc_stack.ss_size});
}
