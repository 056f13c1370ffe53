#include "scan/cycle/sweep.h"

#include "scan/cycle/audit.h"
#include "scan/cycle/modes.h"
#include "scan/cycle/slot_fates.h"
#include "scan/park/random_eviction.h"

struct counts {
    size_t born, reached, unreachable, taken, leaked, unsampled, suspects;
};

/* Before a slot of a protected span can be used again. */
static void unprotect(struct gl_sweep *sweep, struct gl_slot slot)
{
    struct gl_range block = gl_slot_range(slot);
    block = (struct gl_range){gl_align_up(block.start, GL_PAGE), gl_align_down(block.end, GL_PAGE)};
    if (block.start < block.end)
        gl_chunks_restore(&sweep->heap->chunks, block, slot.span->flags);
}

GL_INLINE void sweep_eight(struct gl_sweep *sweep, struct gl_slot first, uint64_t marks,
                           uint8_t epoch, enum gl_fate fate, struct counts *counts)
{
    struct gl_span *span = first.span;
    struct fates fates;
    uint64_t states, sampled, told = 0;
    do {
        fates.states = gl_bytes_load(&span->states[first.index]);
        states = judge(&fates, marks, epoch, fate);
        sampled = gl_bytes_with(fates.states, GL_SLOT_SAMPLED);
        GL_FOR_MEMBERS(sweep->observer ? fates.leaked & sampled & ~told : 0)
        {
            sweep->observer->sampled((struct gl_slot){span, first.index + byte},
                                     span->samples[first.index + byte], fate);
        }
        told |= fates.leaked & sampled;
        GL_FOR_MEMBERS(gl_load_relaxed(&span->flags) & GL_SPAN_PROTECTED ? fates.taken : 0)
        {
            unprotect(sweep, (struct gl_slot){span, first.index + byte});
        }
        GL_CHECK("span.state", !((states ^ fates.states) &
                                 ~(gl_bytes_with(fates.states, GL_SLOT_ALLOCATED) * 0xff)));
    } while (states != fates.states &&
             !gl_bytes_replace(&span->states[first.index], fates.states, states));

    for (uint64_t dropped = sampled & fates.taken; dropped; dropped &= dropped - 1)
        gl_heap_drop_sample(sweep->heap, span);
    counts->born += gl_bytes_count(fates.born);
    counts->reached += gl_bytes_count(fates.reached);
    if (fates.unreachable) {
        counts->unreachable += gl_bytes_count(fates.unreachable);
        counts->taken += gl_bytes_count(fates.taken);
        counts->leaked += gl_bytes_count(fates.leaked);
        counts->unsampled += gl_bytes_count(fates.leaked & ~sampled);
    }
    if (GL_UNLIKELY(sweep->audits)) {
        GL_FOR_MEMBERS(fates.unreachable |
                       (fates.reached & gl_bytes_with(states, GL_SLOT_CONDEMNED)))
        {
            counts->suspects +=
                gl_audit_judge(sweep->heap, (struct gl_slot){span, first.index + byte},
                               fates.reached >> byte * 8 & 1);
        }
    }
}

static enum gl_fate fate_of_leaks(const struct gl_sweep *sweep)
{
    return sweep->halted && *sweep->halted ? GL_FATE_KEPT : gl_mode_policy(sweep->mode)->fate;
}

static void sweep_span(struct gl_sweep *sweep, struct gl_span *span)
{
    struct gl_heap *heap = sweep->heap;
    const _Atomic uint8_t *marks = gl_heap_marks(heap, span);
    size_t slots = gl_heap_slot_count(heap, span), size = gl_load_relaxed(&span->slot_size);
    uint8_t epoch = gl_load_relaxed(&heap->birth_state) & GL_SLOT_EPOCH;
    enum gl_fate fate = fate_of_leaks(sweep);
    bool ignores_marks = gl_rashly_condemns(sweep->mode, span);
    struct counts counts = {0};
    for (size_t index = 0; index < slots; index += 8) {
        uint64_t eight = ignores_marks ? 0 : gl_bytes_load(&marks[index]);
        if (eight == gl_bytes_of(GL_MARKED) &&
            gl_bytes_load(&span->states[index]) == gl_bytes_of(GL_SLOT_ALLOCATED | GL_EPOCH_OLD))
            counts.reached += 8;
        else
            sweep_eight(sweep, (struct gl_slot){span, index}, eight, epoch, fate, &counts);
    }

    sweep->born_bytes += counts.born * size;
    sweep->marked_bytes += counts.reached * size;
    sweep->unreachable_bytes += counts.unreachable * size;
    sweep->unreachable_blocks += counts.unreachable;
    sweep->reclaimed_bytes += counts.taken * size;
    sweep->reclaimed_blocks += counts.taken;
    if (counts.unsampled && sweep->observer)
        sweep->observer->unsampled(span->class, size, counts.unsampled, fate);
    if (sweep->parking && (fate == GL_FATE_PARKED || sweep->audits))
        gl_parking_consider(sweep->parking, span,
                            (struct gl_span_verdict){
                                .condemned = counts.unreachable - counts.taken + counts.suspects,
                                .newly_condemned = counts.leaked,
                                .reached = counts.reached - counts.suspects,
                                .born = counts.born,
                            });
    if (span->class == GL_CLASS_LARGE && counts.taken)
        gl_heap_give_large(heap, span);
    else if (span->class != GL_CLASS_LARGE && (counts.taken || counts.born + counts.reached == 0))
        gl_heap_swept(heap, span, counts.taken);
}

void gl_sweep(struct gl_sweep *sweep)
{
    GL_CHECK("span.stable", sweep->heap->phase != GL_HEAP_IDLE);
    sweep->audits = gl_mode_policy(sweep->mode)->audits;
    struct gl_range rest = gl_chunks_range(&sweep->heap->chunks);
    for (struct gl_span *span; (span = gl_heap_next_span(sweep->heap, &rest));) {
        bool withdrawn = gl_load_relaxed(&span->parking);
        if (withdrawn)
            gl_parking_consider_withdrawn(sweep->parking, span);
        if (!withdrawn || sweep->audits) /* an audit withdraws live blocks too */
            sweep_span(sweep, span);
    }
    if (sweep->observer)
        sweep->observer->finished();
}
