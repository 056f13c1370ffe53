/* Memory is read through /proc/PID/mem. process_vm_readv would pin the pages, for which the kernel
 * first copies each one that parent and child share. */
#include "tools/outside/snapshot.h"

#include "tools/io/terminal.h"
#include "tools/outside/interrupted_calls.h"
#include "tools/outside/modules.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#define LARGEST_COPIED (32 * GL_MIB)
#define WIDEST_COPIED (8192 * GL_MIB) /* of addresses, whose page map is read in the stop */
#define LEAST_RESERVE (64 * GL_MIB)
#define WATCH_GAP_NS (10 * GL_MS)
#define RETRY_GAP_NS (20 * GL_MS)
#define UNMAPPING_IN_STOP_NS (20 * GL_MS)
#define CHILD_PATIENCE_NS (10 * GL_SECOND)
enum { STOP_TRIES = 8, REAP_TRIES = 25, CALLERS_TRIED = 16 };

static int open_proc(pid_t id, const char *file)
{
    return open(proc_path(id, "%s", file).text, O_RDONLY | O_CLOEXEC);
}

static bool explain_denial(pid_t id, int error, struct problem *problem)
{
    struct proc_status status;
    struct stat folder;
    char scope[8] = "0";
    if (error == ESRCH || error == ENOENT || !proc_read_status(id, &status))
        return complain(problem, "it has ended, or is a thread of the kernel's");
    if (error != EPERM && error != EACCES)
        return complain(problem, "%s", strerror(error));
    if (status.tracer != 0)
        return complain(problem, "it is being traced by process %lu, and can have only one tracer",
                        status.tracer);
    gl_read_file("/proc/sys/kernel/yama/ptrace_scope", scope, sizeof scope);
    if (*scope == '3')
        return complain(problem, "kernel.yama.ptrace_scope is 3, which forbids all tracing until "
                                 "the next boot: read a core with --core instead");
    const char *cause = "a security module or a container's profile forbids ptrace";
    if (stat(proc_path(id, "mem").text, &folder) == 0 && folder.st_uid != geteuid())
        cause = "it belongs to another user, or has changed its user";
    else if (*scope != '0')
        cause = "kernel.yama.ptrace_scope is not 0";
    return complain(problem,
                    "permission to inspect it is denied, since %s: run this as root, or "
                    "with CAP_SYS_PTRACE",
                    cause);
}

/* ---- Reading ---- */

static size_t read_live_file(struct target *target, void *to, uintptr_t from, size_t size)
{
    const struct snapshot *snapshot = target->source;
    ssize_t done = pread(snapshot->memory, to, size, (off_t)from);
    return done > 0 ? (size_t)done : 0;
}

/* Each page that the process writes while its child lives takes a page more. */
static void watch(struct target *target)
{
    struct snapshot *snapshot = target->source;
    if (gl_now_ns() < snapshot->next_watch_ns)
        return;
    if (getppid() != snapshot->requester)
        target->lost = !complain(&target->loss, "nobody waits for the report");
    else if (snapshot->child != 0 && proc_memory_headroom(snapshot->via) < snapshot->reserve)
        target->lost = !complain(&target->loss, "memory ran short while it was being read, so the "
                                                "snapshot was given up: write a core with gcore, "
                                                "and read that with --core");
    snapshot->next_watch_ns = gl_now_ns() + WATCH_GAP_NS;
}

static bool is_listed(range_list ranges, struct gl_range range, bool wholly)
{
    const struct gl_range *found = FIRST_FROM(ranges, range.start);
    return found != NULL && (wholly ? found->start <= range.start && found->end >= range.end
                                    : found->start < range.end);
}

enum part { NO_PART, SHARED_PART = 1, INHERITED_PART = 2, UNINHERITED_PART = 4 };

static enum part part_of(const struct snapshot *snapshot, const struct mapping *mapping)
{
    const char *name = mapping->name;
    bool is_device = strncmp(name, "/dev/", 5) == 0 && strncmp(name, "/dev/zero", 9) != 0 &&
                     strncmp(name, "/dev/shm/", 9) != 0 &&
                     strncmp(name, "/dev/hugepages/", 15) != 0;
    if (is_device || (mapping->executable && !mapping->writable && *name != '\0') ||
        (is_listed(snapshot->traits.unread, mapping->range, true) &&
         (mapping->shared || !mapping->readable)))
        return NO_PART;
    if (mapping->shared)
        return mapping->writable ? SHARED_PART : NO_PART;
    return is_listed(snapshot->traits.uninherited, mapping->range, false) ? UNINHERITED_PART
                                                                          : INHERITED_PART;
}

static bool add_extents(struct snapshot *snapshot, unsigned parts, pid_t from, int memory,
                        struct problem *problem)
{
    struct target *target = &snapshot->target;
    int pagemap = open_proc(from, "pagemap");
    bool good = pagemap >= 0;
    FOR_EACH (mapping, target->mappings) {
        if (good && part_of(snapshot, mapping) & parts)
            good = proc_read_extents(target, mapping, pagemap, memory);
    }
    gl_close(&pagemap);
    SORT_BY_RANGE(target->extents);
    return good || complain(problem, "its page map cannot be read: it may have ended");
}

/* With the process stopped. */
static bool copy_extents(struct snapshot *snapshot, unsigned parts, struct problem *problem)
{
    struct target *target = &snapshot->target;
    if (!add_extents(snapshot, parts, snapshot->via, snapshot->memory, problem))
        return false;
    size_t size = 0;
    FOR_EACH (extent, target->extents)
        size += extent->range.end - extent->range.start;
    if (size == 0)
        return true;
    if (size > LARGEST_COPIED && size + LEAST_RESERVE > proc_memory_headroom(getpid()))
        return complain(problem,
                        "there is too little memory for a copy of its %zu MiB: write a core "
                        "with gcore, and read that with --core",
                        size / GL_MIB);
    char *copy = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (copy == MAP_FAILED)
        return complain(problem, "out of memory");
    madvise(copy, size, MADV_HUGEPAGE);
    snapshot->copies = gl_range_at((uintptr_t)copy, size);
    FOR_EACH (extent, target->extents) {
        size_t bytes = extent->range.end - extent->range.start;
        for (size_t done = 0; done < bytes && !target->lost; done += 16 * GL_MIB)
            target_read(target, copy + done, extent->range.start + done,
                        gl_min(bytes - done, 16 * GL_MIB));
        extent->copy = copy;
        copy += bytes;
    }
    return !target->lost || complain(problem, "%s", target->loss.text);
}

static void add_threads(struct snapshot *snapshot)
{
    FOR_EACH (tracee, snapshot->tracer.tracees) {
        struct thread thread = {.id = tracee->id, .registers = tracee->found};
        struct iovec vectors = {thread.vector_state, sizeof thread.vector_state};
        if (tracee->state != TRACEE_STOPPED)
            continue;
        if (!thread_is_in_call(&tracee->found))
            ptrace(PTRACE_GETREGSET, tracee->id, NT_X86_XSTATE, &vectors);
        APPEND(snapshot->target.threads, thread);
    }
}

static void add_names(struct snapshot *snapshot)
{
    struct target *target = &snapshot->target;
    FOR_EACH (thread, target->threads) {
        gl_read_file(proc_path(thread->id, "comm").text, thread->name, sizeof thread->name);
        thread->name[strcspn(thread->name, "\n")] = '\0';
    }
    modules_find(target);
    FOR_EACH (module, target->modules) {
        char *path = text_of("/proc/%d/root%s", snapshot->via, module->path);
        struct stat file;
        if (!module->deleted && stat(path, &file) == 0)
            module_set_file(module, &file);
        free(path);
    }
}

/* ---- The child ---- */

/* It would hold on to the process's descriptors, and take signals that are meant for the process's
 * group. And if memory runs out, it is the one to be killed. */
static bool settle_child(struct snapshot *snapshot)
{
    pid_t child = snapshot->child;
    enum tracee_state state = TRACEE_RUNNING;
    uint64_t all_signals = UINT64_MAX;
    if (tracer_await(child, CHILD_PATIENCE_NS, &state) == 0 ||
        ptrace(PTRACE_SETOPTIONS, child, 0, PTRACE_O_EXITKILL | PTRACE_O_TRACESYSGOOD) != 0 ||
        ptrace(PTRACE_SETSIGMASK, child, sizeof all_signals, &all_signals) != 0 ||
        !injection_step_child(child))
        return false;
    int score = open(proc_path(child, "oom_score_adj").text, O_WRONLY | O_CLOEXEC);
    gl_write_all(score, "1000", strlen("1000"));
    gl_close(&score);
    snapshot->child_memory = open_proc(child, "mem");
    return snapshot->child_memory >= 0;
}

/* Shared mappings are read from the process, and so are the pages of a file that it never wrote. */
static bool is_needless_in_child(const struct snapshot *snapshot, const struct mapping *mapping,
                                 bool extents_known)
{
    if (mapping->shared || !extents_known)
        return mapping->shared;
    const struct extent *written = FIRST_FROM(snapshot->target.extents, mapping->range.start);
    return mapping->inode != 0 && (written == NULL || written->range.start >= mapping->range.end) &&
           target_module_at(&snapshot->survey, mapping->range.start) == NULL;
}

/* A mapping keeps its file open, and with that the file's locks, after the process has let go. */
static void unmap_files_in_child(struct snapshot *snapshot, bool extents_known,
                                 uint64_t deadline_ns)
{
    const struct mapping *mappings = snapshot->target.mappings.items;
    size_t count = snapshot->target.mappings.count;
    for (size_t first = 0, end = 0; first < count && gl_now_ns() < deadline_ns; first = ++end) {
        while (end < count && is_needless_in_child(snapshot, &mappings[end], extents_known))
            end++;
        if (end > first &&
            !injection_unmap_in_child(
                &snapshot->injector, snapshot->child,
                (struct gl_range){mappings[first].range.start, mappings[end - 1].range.end}))
            return;
    }
}

/* With the process stopped: has one of its threads make the call. Returns why none could, or NULL.
 * *may_pass says whether another stop may do better. */
static const char *call_in_process(struct snapshot *snapshot, struct gl_request request,
                                   long *result, bool *may_pass)
{
    const char *obstacle = "signals kept arriving";
    size_t tried = 0;
    *may_pass = true;
    FOR_EACH (tracee, snapshot->tracer.tracees) {
        if (tracee->state != TRACEE_STOPPED || tracee->signal != 0 || tried++ >= CALLERS_TRIED)
            continue;
        const char *own =
            injection_obstacle(&snapshot->injector, tracee) ?: injection_filter_obstacle(tracee);
        if (own != NULL) {
            obstacle = own;
            *may_pass = own == injection_bad_moment;
        } else if ((*result = injection_call(&snapshot->injector, tracee, &request,
                                             &snapshot->child)) != -EINTR) {
            *may_pass = false;
            return NULL;
        }
    }
    return obstacle;
}

/* The child shares the table of descriptors, so that it keeps no file open that the process closes.
 * It ends without a signal, and `wait` does not see it. Returns why there is none, or NULL. */
static const char *fork_process(struct snapshot *snapshot, bool *may_pass)
{
    long result = 0;
    FOR_EACH (tracee, snapshot->tracer.tracees) {
        if (tracee->in_group_stop)
            return "it is stopped";
    }
    const char *obstacle =
        call_in_process(snapshot, (struct gl_request){SYS_clone, {CLONE_FILES}}, &result, may_pass);
    snapshot->child_inside = (pid_t)result;
    return obstacle ?: snapshot->child == 0 ? "fork failed" : NULL;
}

/* ---- The whole ---- */

static void start_target(struct snapshot *snapshot, struct target *target)
{
    *target = (struct target){.read_file = read_live_file, .watch = watch, .source = snapshot};
    proc_read_process(snapshot->via, target);
}

/* All that can be found out with the process running. */
static bool survey(struct snapshot *snapshot, pid_t pid, struct problem *problem)
{
    struct proc_status status;
    number_list threads = proc_list(pid, "task");
    snapshot->via = pid;
    for (size_t i = 0;
         i < threads.count && !(proc_read_status(snapshot->via, &status) && status.state != 'Z');
         i++)
        snapshot->via = threads.items[i];
    free(threads.items);
    snapshot->memory = open_proc(snapshot->via, "mem");
    if (snapshot->memory < 0)
        return explain_denial(snapshot->via, errno, problem);
    start_target(snapshot, &snapshot->survey);
    if (!proc_read_mappings(snapshot->via, &snapshot->survey, &snapshot->traits))
        return explain_denial(snapshot->via, errno, problem);
    if (FIRST_FROM(snapshot->survey.mappings, UINT32_MAX) == NULL)
        return complain(problem, "it is a 32-bit program, and only x86-64 can be read");
    modules_find(&snapshot->survey);
    injector_init(&snapshot->injector, &snapshot->survey, snapshot->memory);
    snapshot->tracer = (struct tracer){snapshot->survey.pid, interrupted_call_mend,
                                       &snapshot->injector, .tracees = {0}};
    return true;
}

/* Whether the program that was surveyed is gone. */
static bool is_outdated(const struct snapshot *snapshot)
{
    char byte = 0;
    return pread(snapshot->memory, &byte, 1, (off_t)snapshot->survey.in_main_stack) == 0;
}

/* Why a process is copied, which is "" if it is small; or NULL if it is to fork. */
static const char *reason_to_copy(struct snapshot *snapshot)
{
    struct proc_status status;
    proc_read_status(snapshot->via, &status);
    size_t written = status.written_kib * GL_KIB;
    size_t width = 0;
    FOR_EACH (mapping, snapshot->survey.mappings)
        width += part_of(snapshot, mapping) & (INHERITED_PART | UNINHERITED_PART)
                     ? mapping->range.end - mapping->range.start
                     : 0;
    if (written <= LARGEST_COPIED && width <= WIDEST_COPIED)
        return "";
    snapshot->reserve = LEAST_RESERVE + written / 256; /* which covers the child's page tables */
    if (status.pinned_kib > 0)
        return "it has pinned pages";
    if (proc_memory_headroom(snapshot->via) < 2 * snapshot->reserve)
        return "it is short of memory";
    return snapshot->traits.fork_hazard;
}

/* With the process stopped. */
static bool capture(struct snapshot *snapshot, number_list holders, struct problem *problem)
{
    struct target *target = &snapshot->target;
    add_threads(snapshot);
    if (target->threads.count == 0 || is_outdated(snapshot))
        return complain(problem, "it has ended, or started another program");
    snapshot->via = target->threads.items[0].id;
    if (!proc_read_mappings(snapshot->via, target, NULL))
        return explain_denial(snapshot->via, errno, problem);
    proc_read_kernel_words(snapshot->via, holders, target);
    if (snapshot->child != 0) {
        if (!settle_child(snapshot))
            return complain(problem, "its snapshot was killed");
        unmap_files_in_child(snapshot, false, gl_now_ns() + UNMAPPING_IN_STOP_NS);
    }
    return copy_extents(snapshot, UNINHERITED_PART | (snapshot->child == 0 ? INHERITED_PART : 0),
                        problem);
}

static bool stop_and_capture(struct snapshot *snapshot, number_list holders,
                             struct problem *problem)
{
    const char *reason = reason_to_copy(snapshot);
    for (int tries = 1;; tries++, gl_sleep_ns(RETRY_GAP_NS)) {
        if (getppid() != snapshot->requester)
            return complain(problem, "nobody waits for the report");
        uint64_t start_ns = gl_now_ns();
        enum stop_result result = tracer_stop(&snapshot->tracer);
        int error = errno;
        bool may_pass = result != STOP_DONE;
        const char *obstacle = reason;
        if (result == STOP_DONE && reason == NULL)
            obstacle = fork_process(snapshot, &may_pass);
        bool again = may_pass && snapshot->child == 0 && tries < STOP_TRIES;
        bool good = result == STOP_DONE && !again && capture(snapshot, holders, problem);
        tracer_release(&snapshot->tracer);
        if (again && (result != STOP_LATE || tries < 2))
            continue;
        if (result == STOP_DENIED)
            return explain_denial(snapshot->tracer.pid, error, problem);
        if (result == STOP_LATE)
            return complain(problem,
                            "a thread did not stop: it may be waiting for a disk, or for a "
                            "child of vfork");
        if (good && obstacle != NULL && *obstacle != '\0')
            target_warn(
                &snapshot->target,
                "The process stood still for %lu ms while it was copied. It could not be made "
                "to fork, since %s.",
                (gl_now_ns() - start_ns) / GL_MS, obstacle);
        return good;
    }
}

bool snapshot_take(struct snapshot *snapshot, pid_t pid, pid_t requester, struct problem *problem)
{
    *snapshot = (struct snapshot){.requester = requester, .memory = -1, .child_memory = -1};
    if (!survey(snapshot, pid, problem))
        return false;
    start_target(snapshot, &snapshot->target);
    number_list holders = proc_list_holders(snapshot->via);
    bool good = stop_and_capture(snapshot, holders, problem);
    free(holders.items);
    if (!good)
        return false;
    if (snapshot->child != 0) {
        if (!add_extents(snapshot, INHERITED_PART, snapshot->child, snapshot->child_memory,
                         problem))
            return false;
        unmap_files_in_child(snapshot, true, UINT64_MAX);
    }
    if (snapshot->traits.has_io_ring)
        target_warn(&snapshot->target,
                    "The process uses io_uring or native AIO. A block that only a request in "
                    "flight points to is counted as leaked.");
    /* The thread that the rest was read through may be a short-lived one. */
    snapshot->via = access(proc_path(pid, "exe").text, F_OK) == 0 ? pid : snapshot->via;
    add_extents(snapshot, SHARED_PART, snapshot->via, snapshot->memory, &(struct problem){""});
    add_names(snapshot);
    return true;
}

/* ---- The end ---- */

static void free_survey(struct snapshot *snapshot)
{
    gl_close(&snapshot->memory);
    target_free(&snapshot->survey);
    free(snapshot->traits.unread.items);
    free(snapshot->traits.uninherited.items);
}

/* Once its tracer has seen it end, the child is its parent's again. */
static void hand_over(pid_t child)
{
    tracer_await(child, 0, &(enum tracee_state){TRACEE_RUNNING});
}

static bool has_sigchld_pending(pid_t pid)
{
    struct proc_status status;
    return proc_read_status(pid, &status) && status.pending_signals >> (SIGCHLD - 1) & 1;
}

static bool is_only_child(const struct tracer *tracer, pid_t child)
{
    FOR_EACH (tracee, tracer->tracees) {
        char children[32] = "";
        char *rest = children;
        struct proc_path path = proc_path(tracer->pid, "task/%d/children", tracee->id);
        if (tracee->state == TRACEE_STOPPED &&
            (gl_read_file(path.text, children, sizeof children) < 0 ||
             (*children != '\0' && (strtol(children, &rest, 10) != child || strlen(rest) > 1))))
            return false;
    }
    return true;
}

/* With the process stopped. After an exec, the kernel tells of any child's end with SIGCHLD. That
 * is taken back, unless one for another child could have merged with it. */
static void hand_over_quietly(struct snapshot *surveyed, pid_t child)
{
    struct tracer *tracer = &surveyed->tracer;
    struct tracee *taker = NULL;
    FOR_EACH (tracee, tracer->tracees) {
        if (taker == NULL && tracee->state == TRACEE_STOPPED && tracee->signal == 0 &&
            injection_obstacle(&surveyed->injector, tracee) == NULL)
            taker = tracee;
    }
    bool was_pending = has_sigchld_pending(tracer->pid);
    hand_over(child);
    if (taker != NULL && !was_pending && has_sigchld_pending(tracer->pid) &&
        is_only_child(tracer, child))
        injection_discard_signal(&surveyed->injector, taker, SIGCHLD);
}

/* Only the process can collect its child. All its threads are stopped for that: a signal that is
 * ignored is queued for a traced thread all the same, and would interrupt the call of another.
 * Returns whether another try may do better. */
static bool try_reaping(struct snapshot *surveyed, pid_t child, pid_t child_inside)
{
    struct gl_request request = {SYS_wait4, {(uintptr_t)child_inside, 0, WNOHANG | __WCLONE}};
    enum stop_result result = tracer_stop(&surveyed->tracer);
    bool may_pass = result != STOP_LATE;
    if (result == STOP_DONE && !is_outdated(surveyed)) {
        hand_over_quietly(surveyed, child);
        call_in_process(surveyed, request, &(long){0}, &may_pass);
    }
    tracer_release(&surveyed->tracer);
    return may_pass || is_outdated(surveyed);
}

/* After an exec, the new program has a survey of its own: the report must not read from it. */
static void reap_child(struct snapshot *snapshot)
{
    pid_t pid = snapshot->tracer.pid;
    struct proc_status status;
    bool may_pass = snapshot->child_inside > 0;
    for (int tries = 0; may_pass && tries < REAP_TRIES; tries++) {
        gl_sleep_ns(tries > 0 ? RETRY_GAP_NS : 0);
        if (!proc_read_status(snapshot->child, &status) || status.parent != (uint64_t)pid)
            return;
        if (!is_outdated(snapshot)) {
            may_pass = try_reaping(snapshot, snapshot->child, snapshot->child_inside);
            continue;
        }
        struct snapshot successor = {.memory = -1};
        /* In the middle of the exec, there is no auxiliary vector yet. */
        if (survey(&successor, pid, &(struct problem){""}) && successor.survey.in_main_stack != 0)
            may_pass = try_reaping(&successor, snapshot->child, snapshot->child_inside);
        free_survey(&successor);
    }
}

static void end_child(struct snapshot *snapshot)
{
    enum tracee_state state = TRACEE_STOPPED;
    tracer_await(snapshot->child, 0, &state);
    if (state != TRACEE_GONE) /* while it is traced, its id cannot be reused */
        kill(snapshot->child, SIGKILL);
    struct proc_status status;
    for (uint64_t deadline = gl_now_ns() + CHILD_PATIENCE_NS;
         state != TRACEE_GONE && proc_read_status(snapshot->child, &status) &&
         status.state != 'Z' && gl_now_ns() < deadline;)
        gl_sleep_ns(GL_MS);
    reap_child(snapshot);
    hand_over(snapshot->child);
}

void snapshot_release(struct snapshot *snapshot)
{
    if (snapshot->child != 0)
        end_child(snapshot);
    snapshot->child = 0;
    gl_close(&snapshot->child_memory);
    if (snapshot->copies.start != 0)
        munmap((void *)snapshot->copies.start, snapshot->copies.end - snapshot->copies.start);
    snapshot->copies = (struct gl_range){0};
    snapshot->target.extents.count = 0;
}

void snapshot_free(struct snapshot *snapshot)
{
    snapshot_release(snapshot);
    target_free(&snapshot->target);
    free_survey(snapshot);
}
