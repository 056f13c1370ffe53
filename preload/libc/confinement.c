#include "preload/libc/confinement.h"

#include "preload/process/fork.h"
#include "preload/reporting/output_files.h"
#include "scan/barrier/choice.h"
#include "scan/os/permits.h"
#include "scan/os/privileges.h"
#include "scan/os/proc.h"
#include "scan/os/program_flags.h"
#include "scan/os/proxy.h"
#include "scan/os/safe_read.h"
#include "scan/os/service.h"
#include "scan/runtime/collector.h"
#include "scan/threads/threads.h"

#include <linux/sched.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/resource.h>

/* One thread can change these for itself, and scan/held does not depend on them. */
enum { LIGHT_NAMESPACES = CLONE_NEWNET | CLONE_NEWUTS | CLONE_NEWCGROUP };
enum { FEW_DESCRIPTORS = 16, LANDLOCK_ALL_THREADS = 1 << 3 /* LANDLOCK_RESTRICT_SELF_TSYNC */ };

static void step_aside(struct gl_effect *effect)
{
    effect->begun = GL_EFFECT_ASIDE;
    effect->collector_was_running = gl_collector_step_aside();
}

static void stand_by(struct gl_effect *effect)
{
    effect->begun = GL_EFFECT_SANDBOX;
    effect->collector_was_running = gl_collector_stand_by();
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

/* ---- Descriptor tables ---- */

static bool unshares_descriptors(const struct gl_effect *effect)
{
    return (effect->number == SYS_unshare && effect->args[0] & CLONE_FILES) ||
           (effect->number == SYS_close_range && effect->args[2] & CLOSE_RANGE_UNSHARE);
}

/* Only the proxy has to go, so the files under /proc stay open. */
static void before_unsharing_descriptors(struct gl_effect *effect)
{
    effect->begun = GL_EFFECT_ASIDE;
    effect->collector_was_running = gl_collector_stand_by();
    gl_proxy_end();
}

/* The proxy can share only one table, and what it does not find there counts as released. */
static void after_unsharing_descriptors(void)
{
    if (!has_other_threads())
        return;
    if (gl_needs_exact_verdicts(&gl_options))
        gl_collector_halt("the program's threads have different descriptor tables");
    gl_proxy_forbid();
}

/* ---- Privileges ---- */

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

static int living_leader(void)
{
    GL_FOR_THREADS(thread)
    {
        if (thread->tid == gl_threads_pid() && !thread->exiting && !thread->silent)
            return gl_threads_pid();
    }
    return 0;
}

/* Threads that cannot follow are replaced by new ones, which inherit the caller's privileges. */
static void follow_privileges(const struct gl_effect *effect)
{
    bool copies = changes_credentials(effect->number) || effect->number == SYS_capset;
    if (!(copies || limits_privileges(effect)) || !gl_service_count() || gl_in_vfork_child())
        return;
    bool followed = copies ? gl_privileges_copy(effect->number, living_leader())
                           : gl_privileges_repeat(effect->number, effect->args);
    if (!followed && gl_collector_can_wait())
        gl_collector_come_back(gl_collector_step_aside());
}

/* ---- Seccomp, namespaces and Landlock ---- */

static _Atomic bool filters_may_differ; /* then a thread of ours would make TSYNC fail */

static bool filters_all_threads(const struct gl_effect *effect)
{
    if (effect->number == SYS_landlock_restrict_self)
        return effect->args[1] & LANDLOCK_ALL_THREADS;
    return effect->number == SYS_seccomp && (unsigned)effect->args[1] & SECCOMP_FILTER_FLAG_TSYNC;
}

static void before_filter(struct gl_effect *effect, bool strict)
{
    if (gl_in_vfork_child() || (!strict && !effect->args[2]))
        return;
    if (strict || !gl_permits_admit_filter((uintptr_t)effect->args[2])) {
        gl_collector_retire("the program installed a seccomp filter that forbids what cycles need",
                            gl_write_stats);
        return;
    }
    stand_by(effect);
    gl_forget_probes();
    if (filters_all_threads(effect) && filters_may_differ)
        gl_collector_end_threads();
    else if (!filters_all_threads(effect) && has_other_threads())
        filters_may_differ = true;
}

static void before_namespace(struct gl_effect *effect, int kinds)
{
    if (gl_in_vfork_child())
        return;
    if (!kinds || kinds & CLONE_NEWPID)
        gl_permits_review(); /* afterwards its throwaway child could not be made */
    if (effect->number == SYS_unshare && kinds == CLONE_FILES)
        before_unsharing_descriptors(effect);
    else if (!kinds || kinds & ~LIGHT_NAMESPACES)
        step_aside(effect);
    else if (!has_other_threads() || gl_options.control) /* its socket is in a namespace */
        stand_by(effect);
}

static bool follow_into_sandbox(const struct gl_effect *effect)
{
    bool filters = effect->number == SYS_seccomp || effect->number == SYS_prctl;
    if (filters_all_threads(effect) || (filters && gl_privileges_share_filters()))
        return true;
    long args[5];
    memcpy(args, effect->args, sizeof args);
    if (effect->number == SYS_seccomp)
        args[1] = 0; /* no second listener */
    if (filters)
        filters_may_differ = true;
    return gl_privileges_repeat(effect->number, args);
}

static void join_sandbox(const struct gl_effect *effect)
{
    if (gl_proc_is_in_reach() || !follow_into_sandbox(effect))
        gl_collector_end_threads();
}

/* ---- Every call ---- */

static bool leaves_few_descriptors(long resource, long limit)
{
    rlim_t soft;
    return (int)resource == RLIMIT_NOFILE && limit &&
           gl_safe_read(&soft, (uintptr_t)limit, sizeof soft) && soft < FEW_DESCRIPTORS;
}

/* Whether the call would put /proc out of reach, or the pagemap. */
static bool shuts_out(const struct gl_effect *effect)
{
    const long *args = effect->args;
    switch (effect->number) {
    case SYS_chroot:
    case SYS_pivot_root:
    case SYS_landlock_restrict_self:
        return true;
    case SYS_prctl:
        return (int)args[0] == PR_SET_DUMPABLE && !args[1] && gl_sys(SYS_geteuid) != 0;
    case SYS_setrlimit:
        return leaves_few_descriptors(args[0], args[1]);
    case SYS_prlimit64:
        return leaves_few_descriptors(args[1], args[2]);
    default:
        return changes_credentials(effect->number) && gl_sys(SYS_geteuid) == 0;
    }
}

static void track_dumpability(const struct gl_effect *effect)
{
    bool sets = effect->number == SYS_prctl && (int)effect->args[0] == PR_SET_DUMPABLE &&
                (uintptr_t)effect->args[1] <= 1;
    if (!(sets || changes_credentials(effect->number)) || gl_in_vfork_child())
        return;
    if (sets)
        gl_dumps_forbidden = !effect->args[1];
    else if (!atomic_exchange(&gl_credentials_changed, true) && gl_is_undumpable())
        gl_dumps_forbidden = true; /* by a call that no wrapper saw, or from the start */
}

void gl_confinement_before(struct gl_effect *effect)
{
    const long *args = effect->args;
    if (gl_collector_retired())
        return;
    if (shuts_out(effect) && !gl_in_vfork_child() && gl_collector_can_wait()) {
        gl_collector_start();
        if (effect->number != SYS_prctl)
            gl_collector_open_store();
    }
    track_dumpability(effect);
    switch (effect->number) {
    case SYS_unshare:
        before_namespace(effect, (int)args[0]);
        break;
    case SYS_setns:
        before_namespace(effect, (int)args[1]);
        break;
    case SYS_close_range:
        if (unshares_descriptors(effect) && !gl_in_vfork_child())
            before_unsharing_descriptors(effect);
        break;
    case SYS_landlock_restrict_self:
        if (!gl_in_vfork_child() && !has_other_threads())
            stand_by(effect);
        break;
    case SYS_prctl:
        if ((int)args[0] == PR_SET_SECCOMP)
            before_filter(effect, args[1] == SECCOMP_MODE_STRICT);
        break;
    case SYS_seccomp:
        if ((int)args[0] == SECCOMP_SET_MODE_FILTER ||
            ((int)args[0] == SECCOMP_SET_MODE_STRICT && !args[1]))
            before_filter(effect, (int)args[0] == SECCOMP_SET_MODE_STRICT);
        break;
    default:
        break;
    }
}

void gl_confinement_follow(const struct gl_effect *effect)
{
    if (!effect->begun)
        follow_privileges(effect);
    else if (effect->begun == GL_EFFECT_SANDBOX && effect->collector_was_running)
        join_sandbox(effect);
    else if (unshares_descriptors(effect))
        after_unsharing_descriptors();
}
