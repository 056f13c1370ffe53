#include "scan/runtime/gauges.h"

#include "scan/cycle/audit.h"
#include "scan/cycle/clone.h"
#include "scan/os/service.h"
#include "scan/runtime/scheduler.h"

static _Atomic uint64_t bad_frees, reclaimed_frees;

uint64_t gl_count_bad_free(void)
{
    return bad_frees++;
}

void gl_count_reclaimed_free(void)
{
    reclaimed_frees++;
}

void gl_gauges_after_fork(void)
{
    bad_frees = reclaimed_frees = 0;
}

struct gl_gauges gl_gauges(void)
{
    const struct gl_cycle *cycle = gl_scheduler_cycle();
    return (struct gl_gauges){
        .heap_bytes = gl_heap_used_bytes(cycle->heap),
        .mapped_bytes = gl_heap_footprint(cycle->heap),
        .goal_bytes = cycle->pacer.goal,
        .limit_bytes = gl_scheduler_limit(),
        .collector_cpu_ns = gl_services_cpu_ns() + gl_clones_cpu_ns(),
        .false_verdicts =
            cycle->options->mode == GL_MODE_AUDIT ? gl_evidence_count() : reclaimed_frees,
        .suspects = gl_audit_suspects(),
        .bad_frees = bad_frees,
        .parked_bytes = cycle->heap->parked_bytes + cycle->parking.resident_bytes,
        .evicted_bytes = cycle->heap->parked_bytes,
        .store_bytes = cycle->parking.store.bytes,
        .parked_uses = gl_evidence_count(),
        .store_fault = cycle->parking.fault,
        .halted = cycle->halted,
    };
}
