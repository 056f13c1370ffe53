/* tracer.h - stops another process's threads with ptrace, and lets them go.
 *
 * If the tracer dies, the kernel lets them go instead, and they lose no signal: a stop is looked
 * at, but never collected, so it keeps the signal that caused it.
 *
 * Signals  The caller keeps SIGCHLD blocked, and not ignored. */
#ifndef TOOLS_OUTSIDE_TRACER_H
#define TOOLS_OUTSIDE_TRACER_H

#include "tools/outside/target.h"

enum tracee_state { TRACEE_RUNNING, TRACEE_STOPPED, TRACEE_GONE };

struct tracee {
    pid_t id;
    enum tracee_state state;
    int signal;                               /* that it was about to take, or 0 */
    bool in_group_stop;                       /* as by SIGSTOP */
    struct user_regs_struct found, registers; /* at the stop; and as it will go on */
};

struct tracer {
    pid_t pid;
    void (*on_stop)(void *context, struct tracee *tracee); /* at once, with `registers` read */
    void *context;
    LIST(struct tracee) tracees;
};

enum stop_result {
    STOP_DONE,
    STOP_DENIED, /* errno says why */
    STOP_LATE,   /* a thread is in a sleep that nothing interrupts */
};

/* Whatever the result, call tracer_release next. */
enum stop_result tracer_stop(struct tracer *tracer);
void tracer_release(struct tracer *tracer);

/* Waits for a traced thread to stop. Returns what wait would give, shifted right by 8; or 0, with
 * *state saying why. */
int tracer_await(pid_t id, uint64_t patience_ns, enum tracee_state *state);

/* Notes a stop that was not at a system call or an event. */
void tracee_note_stop(struct tracee *tracee, int code);

#endif
