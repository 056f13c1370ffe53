#include "scan/cycle/audit.h"

#include "scan/os/own.h"
#include "scan/park/checksum.h"
#include "scan/park/evidence.h"

#define SPARSE_BLOCK GL_MIB

static _Atomic uint64_t suspects;

uint64_t gl_audit_suspects(void)
{
    return suspects;
}

void gl_audit_after_fork(void)
{
    suspects = 0;
}

static uint32_t checksum_of(struct gl_slot slot)
{
    struct gl_range block = gl_slot_range(slot);
    return (uint32_t)(block.end - block.start < SPARSE_BLOCK ? gl_checksum_of(block)
                                                             : gl_checksum_of_pages(block));
}

/* Fails if the program has freed the block meanwhile. */
static bool change_state(struct gl_slot slot, uint8_t from, unsigned to)
{
    return atomic_compare_exchange_strong(&slot.span->states[slot.index], &from, (uint8_t)to);
}

static void look_for_writes(struct gl_slot slot)
{
    if (slot.span->checksums && slot.span->checksums[slot.index] != checksum_of(slot) &&
        gl_evidence_resurrect(slot, true))
        gl_evidence_tell(gl_slot_range(slot).start, gl_slot_usable_size(slot), "wrote to");
}

bool gl_audit_judge(struct gl_heap *heap, struct gl_slot slot, bool reached)
{
    struct gl_span *span = slot.span;
    uint8_t state = gl_slot_state(slot);
    if (!gl_state_is_live(state) || (state & GL_SLOT_EPOCH) != GL_EPOCH_OLD)
        return false;
    if (state & GL_SLOT_CONDEMNED) {
        if (reached && !(state & GL_SLOT_SUSPECT) &&
            change_state(slot, state, state | GL_SLOT_SUSPECT))
            suspects++;
        look_for_writes(slot);
    } else if (!reached) {
        if (!span->checksums)
            span->checksums =
                gl_own_alloc(gl_heap_slot_count(heap, span) * sizeof *span->checksums);
        if (!span->checksums)
            return false;
        span->checksums[slot.index] = checksum_of(slot);
        change_state(slot, state, state | GL_SLOT_CONDEMNED);
    }
    return reached && gl_state_is_condemned(gl_slot_state(slot));
}

void gl_audit_recheck(struct gl_heap *heap)
{
    struct gl_range rest = GL_EVERYWHERE;
    for (struct gl_slot slot; (slot.span = gl_heap_next_span(heap, &rest));) {
        size_t count = slot.span->checksums ? gl_heap_slot_count(heap, slot.span) : 0;
        for (slot.index = 0; slot.index < count; slot.index++)
            if (gl_state_is_condemned(gl_slot_state(slot)))
                look_for_writes(slot);
    }
}
