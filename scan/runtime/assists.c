#include "scan/runtime/assists.h"

#include "scan/os/guard.h"
#include "scan/runtime/scheduler.h"
#include "scan/threads/borrowing.h"

/* Marking takes 20 KiB. The rest is for a handler that an inline system call has installed. */
#define STACK_BYTES (128 * GL_KIB)

static struct seat {
    _Atomic bool taken;
    char *stack;
} seats[GL_ASSISTANTS_MAX];

struct turn {
    struct gl_marking *marking;
    uint64_t deadline_ns;
    unsigned seats, seat;
    bool worked;
};

static void mark(void *argument)
{
    struct turn *turn = argument;
    turn->worked = gl_marking_assist(turn->marking, turn->seat, turn->deadline_ns);
}

static void take_turn(void *argument)
{
    struct turn *turn = argument;
    while (atomic_exchange(&seats[turn->seat].taken, true))
        if (++turn->seat == turn->seats)
            return;
    struct seat *seat = &seats[turn->seat];
    if (!seat->stack)
        seat->stack = gl_own_alloc(STACK_BYTES);
    if (seat->stack)
        gl_cpu_call_without_trace(turn, mark, seat->stack + STACK_BYTES, gl_cpu_has_xsave());
    seat->taken = false;
}

bool gl_assist_marking(uint64_t deadline_ns)
{
    struct turn turn = {.marking = &gl_scheduler_cycle()->marking, .deadline_ns = deadline_ns};
    turn.seats = gl_marking_ask_for_work(turn.marking);
    if (!turn.seats || !gl_thread_borrow(take_turn, &turn) || !turn.worked)
        return false;
    GL_STATS_ADD(marking_assists, 1);
    return true;
}

void gl_assists_after_fork(void)
{
    gl_guard_after_fork();
    for (size_t i = 0; i < GL_COUNT(seats); i++)
        seats[i].taken = false;
}
