#include "scan/runtime/requests.h"

#include "scan/barrier/dispatch.h"
#include "scan/barrier/mprotect.h"
#include "scan/cycle/audit.h"
#include "scan/cycle/clone.h"
#include "scan/os/program_flags.h"
#include "scan/runtime/scheduler.h"
#include "scan/threads/safepoint.h"

/* ---- Cycles ---- */

struct collection {
    enum gl_trigger trigger;
    const char *failure;
};

static void run_collection(void *argument)
{
    struct collection *collection = argument;
    collection->failure = gl_scheduler_run_cycle(collection->trigger);
}

const char *gl_collect_for(enum gl_trigger trigger)
{
    struct collection collection = {.trigger = trigger};
    const char *failure = gl_between_cycles(run_collection, &collection);
    return failure ? failure : collection.failure;
}

const char *gl_collect_now(void)
{
    return gl_collect_for(GL_TRIGGER_REQUEST);
}

void gl_collector_asynchronous_io_begins(void)
{
    gl_asynchronous_io = true;
    gl_keep_stack_writable();
    uint64_t mask = gl_signal_mask(SIG_SETMASK, GL_ALL_SIGNALS);
    gl_mprotect_lapse();
    gl_signal_mask(SIG_SETMASK, mask);
}

/* ---- Parked blocks ---- */

static bool may_have_uses(const struct gl_cycle *cycle)
{
    return cycle->heap->parked_bytes || cycle->options->mode == GL_MODE_AUDIT;
}

static void look_everywhere(struct gl_parking *parking)
{
    gl_parking_look(parking, true);
    if (parking->options->mode == GL_MODE_AUDIT)
        gl_audit_recheck(parking->heap);
}

static void look_for_uses(void *cycle)
{
    if (may_have_uses(cycle))
        gl_cycle_move_pages_when_idle(cycle, look_everywhere);
}

void gl_collector_look_for_uses(void)
{
    if (may_have_uses(gl_scheduler_cycle()))
        gl_between_cycles(look_for_uses, gl_scheduler_cycle());
}

static void open_store(void *argument)
{
    struct gl_cycle *cycle = argument;
    if (!cycle->program_thread && !cycle->parking.store.current)
        gl_store_open(&cycle->parking.store);
}

void gl_collector_open_store(void)
{
    static _Atomic int tried_in_pid; /* a daemon may switch users for each request */
    struct gl_cycle *cycle = gl_scheduler_cycle();
    if (gl_mode_parks(cycle->options->mode) && !cycle->parking.store.current &&
        (atomic_exchange(&tried_in_pid, gl_threads_pid()) != gl_threads_pid() ||
         !gl_credentials_changed))
        gl_between_cycles(open_store, cycle);
}

static void recall_wanted(void *cycle)
{
    gl_cycle_move_pages_when_idle(cycle, gl_parking_recall);
}

void gl_collector_recall(struct gl_range range)
{
    struct gl_cycle *cycle = gl_scheduler_cycle();
    if (!cycle->heap || !gl_mode_parks(cycle->options->mode) ||
        !gl_range_overlaps(range, gl_chunks_range(&cycle->heap->chunks)))
        return;
    bool withdrawn = gl_defer_stops() && gl_parked_advise(cycle->heap, range);
    gl_allow_stops();
    if (withdrawn && !gl_collector_retired() && gl_collector_can_wait() &&
        gl_threads_in_own_process())
        gl_between_cycles(recall_wanted, cycle);
}

/* ---- Reports ---- */

struct inspection {
    gl_inspector *inspector;
    void *context;
    const char *failure;
};

static void run_inspection(void *argument)
{
    struct inspection *inspection = argument;
    struct gl_cycle *cycle = gl_scheduler_cycle();
    look_for_uses(cycle);
    inspection->failure =
        cycle->program_thread || !cycle->marking.leader
            ? "the collector's thread cannot be started"
            : gl_inspect_in_clone(cycle, inspection->inspector, inspection->context);
}

const char *gl_inspect(gl_inspector *inspector, void *context)
{
    struct inspection inspection = {inspector, context, NULL};
    const char *failure = gl_between_cycles(run_inspection, &inspection);
    return failure ? failure : inspection.failure;
}
