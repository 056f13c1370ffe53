#include "preload/libc/effects.h"

#include "preload/libc/confinement.h"
#include "preload/libc/discarding.h"
#include "preload/libc/userfaults.h"
#include "preload/process/exit.h"
#include "preload/process/fork.h"
#include "preload/process/program_threads.h"
#include "preload/reporting/census.h"
#include "preload/resources/mappings.h"
#include "scan/barrier/remapping.h"
#include "scan/cycle/clone.h"
#include "scan/os/program_flags.h"
#include "scan/os/safe_read.h"
#include "scan/os/service.h"
#include "scan/runtime/collector.h"
#include "scan/runtime/shortage.h"
#include "scan/threads/handler.h"
#include "scan/threads/threads.h"

#include <linux/sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>

static void before_clone(struct gl_effect *effect)
{
    uint64_t flags = effect->number == SYS_clone ? (uint64_t)effect->args[0] : 0;
    if (effect->number == SYS_clone3 &&
        !gl_safe_read(&flags, (uintptr_t)effect->args[0], sizeof flags))
        return;
    gl_before_clone(flags);
    if (flags & (CLONE_VM | CLONE_SETTLS | CLONE_VFORK))
        return;
    effect->begun = GL_EFFECT_FORK;
    effect->fork_locked = gl_before_fork();
}

/* Brings evicted pages back, and has spans restored before they are reused. */
static void prepare_remapped_spans(const struct gl_effect *effect)
{
    struct gl_request request = {.number = effect->number};
    memcpy(request.args, effect->args, sizeof request.args);
    struct gl_remapping change = gl_remapping_of(&request);
    for (size_t i = 0; i < GL_COUNT(change.ranges); i++) {
        gl_collector_recall(change.ranges[i]);
        if (change.span_flags)
            gl_heap_flag(&gl_heap, change.ranges[i], change.span_flags);
    }
}

static bool is_socket_timeout(const long *args)
{
    return (int)args[1] == SOL_SOCKET &&
           ((int)args[2] == SO_RCVTIMEO || (int)args[2] == SO_SNDTIMEO);
}

void gl_effect_before(struct gl_effect *effect)
{
    const long *args = effect->args;
    gl_confinement_before(effect);
    prepare_remapped_spans(effect);
    gl_mappings_before(effect->number, args);
    switch (effect->number) {
    case SYS_prctl:
        if ((int)args[0] == PR_SET_SYSCALL_USER_DISPATCH)
            gl_collector_give_up(GL_BARRIER_MPROTECT);
        break;
    case SYS_userfaultfd: /* a mapping can be registered only once */
        gl_collector_give_up(GL_BARRIER_UFFD);
        break;
    case SYS_ioctl:
        gl_before_ioctl((unsigned)args[1], (uintptr_t)args[2]);
        break;
    case SYS_fork:
    case SYS_clone:
    case SYS_clone3:
        before_clone(effect);
        break;
    case SYS_execve:
    case SYS_execveat:
        gl_census_exec((const char *)args[effect->number == SYS_execveat]);
        if (!gl_in_vfork_child() && !gl_collector_retired())
            gl_clone_make_way();
        if (!gl_collector_retired())
            gl_handler_before_exec();
        break;
    case SYS_exit_group:
        gl_before_exit(0);
        break;
    case SYS_madvise:
        if (gl_advice_changes_inheritance((int)args[2]))
            gl_inheritance_changed = true;
        gl_before_advice(effect);
        break;
    case SYS_mlockall:
        effect->first_to_lock_all = args[0] & MCL_CURRENT && !atomic_exchange(&gl_all_locked, true);
        break;
    case SYS_rseq: /* the kernel writes there at any time, as it does to a stack */
        gl_new_stack(gl_range_at((uintptr_t)args[0], (uint32_t)args[1]));
        break;
    case SYS_setsockopt:
        if (is_socket_timeout(args))
            gl_waiters_note_socket_timeout();
        break;
    default:
        break;
    }
}

bool gl_effect_retry(struct gl_effect *effect, int error)
{
    /* The heap's free addresses may be what is lacking. Not so for an mremap that must stay in
     * place, which often fails. One retry only, since other threads keep freeing more. */
    bool may_move = effect->number == SYS_mremap && effect->args[3] & MREMAP_MAYMOVE;
    bool maps = effect->number == SYS_mmap || effect->number == SYS_brk ||
                effect->number == SYS_shmat || may_move;
    if ((maps || effect->number == SYS_mlockall) && error == ENOMEM &&
        !effect->returned_addresses) {
        effect->returned_addresses = true;
        return !effect->begun && (maps ? gl_make_way_for_mapping() : gl_return_addresses());
    }
    /* While the uffd barrier has one of two neighbouring mappings registered, they do not merge. */
    if (effect->number != SYS_mremap || error != EFAULT || effect->begun || !gl_service_count())
        return false;
    effect->begun = GL_EFFECT_ASIDE;
    effect->collector_was_running = gl_collector_stand_by();
    return true;
}

void gl_effect_after(struct gl_effect *effect, long result)
{
    if (result >= 0)
        gl_confinement_follow(effect);
    if (effect->begun == GL_EFFECT_DISCARD)
        gl_after_discarding(effect, result);
    if (effect->first_to_lock_all && result < 0)
        gl_all_locked = false;
    if (effect->begun == GL_EFFECT_ASIDE || effect->begun == GL_EFFECT_SANDBOX)
        gl_collector_come_back(effect->collector_was_running);
    if (effect->begun == GL_EFFECT_FORK)
        gl_after_fork(effect->fork_locked, result == 0);
    if (gl_call_protects(effect->number))
        gl_protection_changes++;
    gl_mappings_after(effect->number, effect->args, result);
}
