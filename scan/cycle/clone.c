#include "scan/cycle/clone.h"

#include "scan/cycle/greying.h"
#include "scan/cycle/pauses.h"
#include "scan/cycle/steps.h"
#include "scan/mark/guarded_words.h"
#include "scan/os/proc.h"
#include "scan/os/program_flags.h"
#include "scan/park/evidence.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

const char gl_no_clone[] = "the process cannot be cloned";

static struct {
    struct gl_lock alive; /* held from before the clone until it is reaped */
    _Atomic int pid;
    _Atomic uint64_t allowed_from_ns, cpu_ns;
} clones;

/* A candidate from a root that the clone has no copy of. */
struct frozen {
    struct gl_root root;
    uintptr_t at, address;
};

struct gl_inspection {
    struct gl_cycle *cycle;
    struct gl_vector frozen;
    bool for_report, incomplete;
    int pipe[2];
    /* During a pass over the roots. */
    const struct gl_root *root;
    gl_root_visitor *visit;
    void *context;
};

/* ---- Roots as words ---- */

static void visit_candidate(void *context, uintptr_t at, uintptr_t address)
{
    struct gl_inspection *inspection = context;
    inspection->visit(inspection->context, inspection->root, at, address);
}

static void visit_range(void *context, const struct gl_root *root, struct gl_range range)
{
    struct gl_inspection *inspection = context;
    inspection->root = root;
    range = (struct gl_range){gl_align_down(range.start, 8), gl_align_up(range.end, 8)};
    inspection->incomplete |= !gl_words_carefully(0, range, visit_candidate, inspection);
}

static void visit_word(void *context, const struct gl_root *root, uintptr_t address)
{
    struct gl_inspection *inspection = context;
    inspection->visit(inspection->context, root, 0, address);
}

static const char *visit_roots(struct gl_inspection *inspection, enum gl_root_share share,
                               gl_root_visitor *visit, void *context)
{
    inspection->visit = visit;
    inspection->context = context;
    struct gl_root_pass pass = {.range = visit_range,
                                .word = visit_word,
                                .context = inspection,
                                .share = share,
                                .stopped = true};
    return gl_roots_visit(&inspection->cycle->roots, &pass);
}

static void freeze(void *context, const struct gl_root *root, uintptr_t at, uintptr_t address)
{
    struct gl_inspection *inspection = context;
    struct frozen *frozen = gl_vector_push(&inspection->frozen, sizeof *frozen);
    if (frozen)
        *frozen = (struct frozen){*root, at, address};
    inspection->incomplete |= !frozen;
}

void gl_inspection_roots(struct gl_inspection *inspection, gl_root_visitor *visit, void *context)
{
    const struct frozen *frozen = inspection->frozen.items;
    visit_roots(inspection, GL_ROOTS_INHERITED, visit, context);
    for (size_t i = 0; i < inspection->frozen.count; i++)
        visit(context, &frozen[i].root, frozen[i].at, frozen[i].address);
}

/* ---- In the clone ---- */

static void make_readable(const struct gl_cycle *cycle)
{
    const struct gl_mapping *all = cycle->roots.mappings.items;
    for (size_t i = 0; i < cycle->roots.mappings.count; i++) {
        size_t bytes = all[i].range.end - all[i].range.start;
        /* What was not copied has been frozen, and what is shared goes on changing. */
        if ((all[i].lost_in_fork || all[i].shared) &&
            gl_area_has(&cycle->heap->chunks.space, all[i].range.start))
            gl_sys(SYS_mmap, all[i].range.start, bytes, PROT_READ,
                   MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
        else if (!all[i].readable && all[i].backing != GL_BACKING_DEVICE)
            gl_sys(SYS_mprotect, all[i].range.start, bytes, PROT_READ);
    }
}

static bool mark_all(struct gl_inspection *inspection)
{
    struct gl_cycle *cycle = inspection->cycle;
    gl_sys(SYS_prctl, PR_SET_PDEATHSIG, SIGKILL);
    gl_sys(SYS_prlimit64, 0, RLIMIT_CORE, &(struct rlimit){0});
    if (gl_sys(SYS_getppid) != gl_threads_pid())
        return false;
    gl_close(&inspection->pipe[0]);
    gl_proc_close(); /* those are the parent's files */
    gl_proc_open();
    make_readable(cycle);
    cycle->barrier = NULL;
    cycle->first_pass_done = false;
    cycle->record.root_bytes = 0;
    gl_marking_forget_helpers(&cycle->marking);
    gl_marking_reset(&cycle->marking, false);
    if (!inspection->for_report)
        gl_evidence_each_resurrected(cycle->heap, gl_marker_word, cycle->marking.leader);
    const struct frozen *frozen = inspection->frozen.items;
    for (size_t i = 0; i < inspection->frozen.count; i++)
        gl_marker_word(cycle->marking.leader, 0, frozen[i].address);
    return !gl_cycle_grey_roots(
               cycle, (struct gl_root_pass){.share = GL_ROOTS_INHERITED, .stopped = true}) &&
           !gl_cycle_drain_stopped(cycle, GL_ROOTS_INHERITED);
}

/* ---- In the parent ---- */

static bool any_lost_in_fork(const struct gl_roots *roots)
{
    const struct gl_mapping *all = roots->mappings.items;
    for (size_t i = 0; i < roots->mappings.count; i++)
        if (all[i].lost_in_fork && !all[i].shared && all[i].backing != GL_BACKING_DEVICE &&
            !gl_area_has(gl_own_area(), all[i].range.start))
            return true;
    return false;
}

/* Returns in the clone as well, where *pid is 0. */
static const char *take_snapshot(struct gl_inspection *inspection, enum gl_pause_kind kind,
                                 long *pid)
{
    struct gl_cycle *cycle = inspection->cycle;
    /* The detailed list is slow to read, so the pause does without if it can. */
    const char *failure = gl_roots_list(&cycle->roots, NULL, true);
    bool detailed = any_lost_in_fork(&cycle->roots);
    if (failure || (failure = gl_cycle_stop(cycle, kind)))
        return failure;
    failure = gl_roots_list(&cycle->roots, NULL, detailed || gl_inheritance_changed);
    if (!failure && kind != GL_PAUSE_REPORT)
        gl_roots_flag_protected_spans(&cycle->roots);
    if (!failure)
        failure = visit_roots(inspection, GL_ROOTS_UNINHERITED, freeze, inspection);
    if (!failure && inspection->incomplete)
        failure = "shared memory could not be read";
    cycle->pause.roots_ns = gl_now_ns() - cycle->stop.stopped_ns;
    if (!failure) {
        gl_own_lock();
        *pid = gl_sys(SYS_clone, 0);
        gl_own_unlock();
        if (*pid == 0)
            return NULL;
        failure = *pid < 0 ? gl_no_clone : NULL;
    }
    if (!failure && kind != GL_PAUSE_REPORT)
        gl_cycle_close_epoch(cycle);
    gl_cycle_release(cycle);
    return failure;
}

static void reap(struct gl_cycle *cycle, long pid)
{
    struct rusage usage = {0};
    siginfo_t info;
    /* The id must not be reused while someone may still send it a signal. */
    while (gl_sys(SYS_waitid, P_PID, pid, &info, WEXITED | WNOWAIT | __WCLONE) == -EINTR)
        continue;
    clones.pid = 0;
    gl_sys(SYS_wait4, pid, NULL, __WCLONE, &usage);
    uint64_t cpu_ns = (uint64_t)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * GL_SECOND +
                      (uint64_t)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) * GL_US;
    cycle->record.cpu_ns += cpu_ns;
    clones.cpu_ns += cpu_ns;
    gl_stats_clone_cpu(cpu_ns);
}

bool gl_clone_is_allowed(void)
{
    return gl_now_ns() >= clones.allowed_from_ns;
}

bool gl_clone_reserve(void)
{
    gl_lock(&clones.alive, GL_RANK_CLONE);
    return gl_clone_is_allowed();
}

void gl_clone_unreserve(void)
{
    gl_unlock(&clones.alive);
}

int gl_inspection_pipe(const struct gl_inspection *inspection)
{
    return inspection->pipe[1];
}

const char *gl_clone_run(struct gl_cycle *cycle, enum gl_pause_kind kind, gl_inspector *inspector,
                         void *context, gl_clone_receiver *receive)
{
    struct gl_inspection inspection = {
        .cycle = cycle, .for_report = kind == GL_PAUSE_REPORT, .pipe = {-1, -1}};
    const char *failure = gl_no_clone;
    long pid = -1;
    if (gl_clone_reserve() && gl_sys(SYS_pipe2, inspection.pipe, O_CLOEXEC) == 0)
        failure = take_snapshot(&inspection, kind, &pid);
    if (pid == 0) {
        const char finished = 1;
        bool done = mark_all(&inspection) && inspector(cycle->heap, &inspection, context);
        gl_sys(SYS_exit_group, !(done && gl_write_all(inspection.pipe[1], &finished, 1)));
    }
    gl_close(&inspection.pipe[1]);
    if (!failure) {
        clones.pid = (int)pid;
        /* Only the clone's own word counts: it may have been killed halfway. */
        char finished = 0;
        bool received = !receive || receive(cycle, inspection.pipe[0]);
        while (received && gl_sys(SYS_read, inspection.pipe[0], &finished, 1) == -EINTR)
            continue;
        if (!finished)
            gl_sys(SYS_kill, pid, SIGKILL);
        reap(cycle, pid);
        bool made_way = gl_now_ns() < clones.allowed_from_ns || (receive && cycle->interrupted);
        failure = finished ? NULL : made_way ? gl_cycle_interrupted : "the clone did not finish";
    }
    gl_close(&inspection.pipe[0]);
    gl_clone_unreserve();
    gl_vector_free(&inspection.frozen, sizeof(struct frozen));
    return failure;
}

const char *gl_inspect_in_clone(struct gl_cycle *cycle, gl_inspector *inspector, void *context)
{
    const char *failure = gl_cycle_ask_kernel(cycle, true);
    cycle->roots.reusing = false;
    /* Unlike a cycle, a report has no other way. If the execve succeeds, this thread ends. */
    uint64_t wait_ns = gl_excess(clones.allowed_from_ns, gl_now_ns());
    if (!failure && wait_ns)
        gl_sleep_ns(wait_ns);
    if (!failure)
        failure = gl_clone_run(cycle, GL_PAUSE_REPORT, inspector, context, NULL);
    cycle->abandoned_in_a_row += failure != NULL; /* the next stop is more patient */
    return failure;
}

void gl_clone_make_way(void)
{
    clones.allowed_from_ns = gl_clock_ns(CLOCK_MONOTONIC) + GL_SECOND;
    for (int tries = 0; clones.alive.state && tries < 1000; tries++) {
        int pid = clones.pid;
        if (pid)
            gl_sys(SYS_kill, pid, SIGKILL);
        gl_sleep_ns(GL_MS);
    }
}

void gl_clone_allow(void)
{
    clones.allowed_from_ns = 0;
}

uint64_t gl_clones_cpu_ns(void)
{
    return clones.cpu_ns;
}

void gl_clone_after_fork(void)
{
    clones.alive = (struct gl_lock){0};
    clones.pid = 0;
    clones.cpu_ns = 0;
}
