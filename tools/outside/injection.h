/* injection.h - has a stopped thread of another process make a system call.
 *
 * Invariant
 *   injection.autonomous  The thread's state is saved on its own stack, and one request then points
 *                         it at code that makes the call and restores that state. So whenever the
 *                         tracer dies, the thread goes on as it would have.
 *
 * That code (stub_x86_64.S) lies in the unused end of a page of the C library's, and stays there.
 */
#ifndef TOOLS_OUTSIDE_INJECTION_H
#define TOOLS_OUTSIDE_INJECTION_H

#include "tools/outside/stub.h"
#include "tools/outside/tracer.h"

/* What the kernel returns, to itself, from a call that a signal has interrupted. */
enum {
    RESTART_IF_ASKED = -512,
    RESTART_ALWAYS = -513,
    RESTART_UNLESS_HANDLED = -514,
    RESTART_BY_BLOCK = -516
};

struct injector {
    const struct target *survey; /* the mappings and modules, from shortly before the stop */
    int memory;                  /* opened before the survey, so it fails after an exec */
    uintptr_t site;              /* of the code, or 0 if there is no room */
};

void injector_init(struct injector *injector, struct target *survey, int memory);

/* Why the thread must not make a call of ours now, or NULL. Only one obstacle may pass. */
extern const char injection_bad_moment[];
const char *injection_obstacle(const struct injector *injector, const struct tracee *tracee);

/* Why its seccomp filter rules out a fork with all that follows it, or NULL. */
const char *injection_filter_obstacle(const struct tracee *tracee);

/* False also if it has a filter that cannot be read. */
bool injection_filter_allows(const struct tracee *tracee, const long *calls, size_t count);

/* Makes the call, and leaves the thread stopped as it was. Returns the kernel's result, or -EINTR
 * if a signal came first. For clone, *child is the child, which is traced and has not run yet. */
long injection_call(const struct injector *injector, struct tracee *tracee,
                    const struct gl_request *request, pid_t *child);

/* Takes a signal that is pending for the process, so that it never arrives. */
void injection_discard_signal(const struct injector *injector, struct tracee *tracee, int number);

/* For the child of such a clone, which is stopped at the end of a call, or has not run yet. The
 * first has it make its next call, and the second another one. */
bool injection_step_child(pid_t child);
bool injection_unmap_in_child(const struct injector *injector, pid_t child, struct gl_range range);

/* How many bytes may be put on the thread's stack, and where `size` of them will lie. */
size_t injection_room(const struct injector *injector, const struct tracee *tracee);
uintptr_t injection_data_address(const struct tracee *tracee, size_t size);

/* Once released, the thread will make the plan's call, and add its count to the one that it has
 * now. It first waits for the plan's events, if there are any. `size` bytes from `plan` on are put
 * on its stack. */
void injection_continue_transfer(const struct injector *injector, struct tracee *tracee,
                                 const struct transfer_plan *plan, size_t size);

#endif
