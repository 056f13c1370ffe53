#include "tools/outside/tracer.h"

#include "tools/outside/proc_files.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#define STOP_PATIENCE_NS (200 * GL_MS)
#define RELEASE_PATIENCE_NS (5 * GL_SECOND)

static void wait_for_news(void)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGCHLD);
    sigtimedwait(&set, NULL, &(struct timespec){.tv_nsec = GL_MS});
}

int tracer_await(pid_t id, uint64_t patience_ns, enum tracee_state *state)
{
    for (uint64_t deadline = gl_now_ns() + patience_ns;; wait_for_news()) {
        siginfo_t news = {0};
        *state = TRACEE_GONE;
        if (waitid(P_PID, (id_t)id, &news, WSTOPPED | WEXITED | WNOHANG | WNOWAIT | __WALL) != 0)
            return 0;
        if (news.si_pid != 0 && news.si_code != CLD_TRAPPED && news.si_code != CLD_STOPPED) {
            waitpid(id, NULL, __WALL | WNOHANG); /* which hands a process on to its parent */
            return 0;
        }
        *state = news.si_pid != 0 ? TRACEE_STOPPED : TRACEE_RUNNING;
        if (news.si_pid != 0 || gl_now_ns() >= deadline)
            return news.si_status;
    }
}

void tracee_note_stop(struct tracee *tracee, int code)
{
    bool is_trap = code >> 8 == PTRACE_EVENT_STOP;
    tracee->signal = is_trap ? 0 : code;
    tracee->in_group_stop = is_trap && (code & 0xff) != SIGTRAP;
}

/* The leader of a process stays until the last thread has ended, and says nothing of it. */
static bool has_ended(pid_t id)
{
    struct proc_status status;
    return !proc_read_status(id, &status) || status.state == 'Z' || status.state == 'X';
}

/* Returns whether every thread has stopped or gone. */
static bool await_all(struct tracer *tracer, uint64_t patience_ns)
{
    uint64_t start = gl_now_ns();
    for (;; wait_for_news()) {
        bool settled = true;
        FOR_EACH (tracee, tracer->tracees) {
            int code =
                tracee->state == TRACEE_RUNNING ? tracer_await(tracee->id, 0, &tracee->state) : 0;
            if (code != 0 && ptrace(PTRACE_GETREGS, tracee->id, 0, &tracee->registers) == 0) {
                tracee->found = tracee->registers;
                tracee_note_stop(tracee, code);
                tracer->on_stop(tracer->context, tracee);
            } else if (code != 0) {
                tracee->state = TRACEE_RUNNING; /* it was killed just now */
            } else if (tracee->state == TRACEE_RUNNING && tracee->id == tracer->pid &&
                       gl_now_ns() - start > 10 * GL_MS && has_ended(tracee->id)) {
                tracee->state = TRACEE_GONE;
            }
            settled &= tracee->state != TRACEE_RUNNING;
        }
        if (settled || gl_now_ns() - start > patience_ns)
            return settled;
    }
}

static int compare_ids(const void *a, const void *b)
{
    return *(const pid_t *)a - *(const pid_t *)b;
}

/* An ignored signal wakes a thread if the one that it was sent to is traced. Those for the process
 * are sent to the leader, so that is traced last, and every thread is interrupted at once. */
static bool seize_new(struct tracer *tracer, number_list ids)
{
    size_t known = tracer->tracees.count;
    if (known > 0)
        qsort(tracer->tracees.items, known, sizeof *tracer->tracees.items, compare_ids);
    for (size_t i = ids.count; i-- > 0;) {
        pid_t id = ids.items[i];
        if (known > 0 &&
            bsearch(&id, tracer->tracees.items, known, sizeof(struct tracee), compare_ids))
            continue;
        /* Without this option, a stop at a system call would outlive the tracer as a SIGTRAP. */
        bool seized = ptrace(PTRACE_SEIZE, id, 0, PTRACE_O_TRACESYSGOOD) == 0;
        int error = errno;
        if (!seized && error != ESRCH && !has_ended(id)) {
            errno = error;
            return false;
        }
        if (seized)
            ptrace(PTRACE_INTERRUPT, id, 0, 0);
        APPEND(tracer->tracees,
               (struct tracee){id, seized ? TRACEE_RUNNING : TRACEE_GONE, .signal = 0});
    }
    return true;
}

enum stop_result tracer_stop(struct tracer *tracer)
{
    for (;;) {
        size_t known = tracer->tracees.count;
        number_list ids = proc_list(tracer->pid, "task");
        bool seized = seize_new(tracer, ids);
        int error = errno;
        free(ids.items);
        bool stopped = await_all(tracer, STOP_PATIENCE_NS);
        errno = error;
        if (!seized || !stopped)
            return seized ? STOP_LATE : STOP_DENIED;
        if (tracer->tracees.count == known)
            return STOP_DONE;
    }
}

static void detach(struct tracee *tracee)
{
    if (tracee->state != TRACEE_STOPPED)
        return;
    bool detached = ptrace(PTRACE_DETACH, tracee->id, 0, (long)tracee->signal) == 0;
    tracee->state = detached ? TRACEE_GONE : TRACEE_RUNNING;
}

/* A thread that has yet to stop is waited for, since its call may need mending. */
void tracer_release(struct tracer *tracer)
{
    uint64_t deadline = gl_now_ns() + RELEASE_PATIENCE_NS;
    for (bool waiting = true; waiting;) {
        FOR_EACH (tracee, tracer->tracees) {
            if (tracee->id == tracer->pid)
                detach(tracee);
        }
        waiting = false;
        FOR_EACH (tracee, tracer->tracees) {
            detach(tracee);
            waiting |= tracee->state == TRACEE_RUNNING && gl_now_ns() < deadline;
        }
        if (waiting)
            await_all(tracer, GL_MS);
    }
    free(tracer->tracees.items);
    tracer->tracees.items = NULL;
    tracer->tracees.count = 0;
}
