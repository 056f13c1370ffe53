#include "scan/cycle/sweep.h"

#include "scan/cycle/audit.h"
#include "scan/park/evidence.h"
#include "scan/park/rash.h"

/* Eight slots, as sets of bytes (bytes.h). */
struct verdicts {
    uint64_t states;
    uint64_t born, reached, unreachable, taken;
    uint64_t leaked; /* unreachable, never freed, and not parked before */
};

struct counts {
    size_t born, reached, unreachable, taken, leaked, unsampled, suspects;
};

GL_INLINE uint64_t reached_of(uint64_t marks)
{
    return gl_bytes_with(marks, GL_MARKED) | gl_bytes_with(marks, GL_VERIFIED);
}

/* Returns the new states. A quarantined block was freed, so it is taken in any mode. */
GL_INLINE uint64_t judge(struct verdicts *verdicts, uint64_t marks, uint8_t epoch,
                         enum gl_fate fate)
{
    uint64_t states = verdicts->states, allocated = gl_bytes_with(states, GL_SLOT_ALLOCATED);
    verdicts->born = allocated & gl_bytes_equal(states & gl_bytes_of(GL_SLOT_EPOCH), epoch);
    uint64_t judged = allocated & ~verdicts->born;
    verdicts->reached = judged & (reached_of(marks) | gl_states_in_use(states));
    verdicts->unreachable = judged & ~verdicts->reached;
    uint64_t freed = verdicts->unreachable & gl_bytes_with(states, GL_SLOT_QUARANTINED);
    verdicts->taken = fate == GL_FATE_RECLAIMED ? verdicts->unreachable : freed;
    verdicts->leaked = verdicts->unreachable & ~freed;
    if (fate == GL_FATE_PARKED) {
        uint64_t condemned = gl_bytes_with(states, GL_SLOT_CONDEMNED) & judged;
        states ^= (condemned ^ verdicts->leaked) * GL_SLOT_CONDEMNED;
        verdicts->leaked &= ~condemned;
    }
    return ((states | judged * GL_EPOCH_OLD) & ~(verdicts->taken * 0xff)) | freed * GL_SLOT_FREED |
           (verdicts->taken & ~freed) * GL_SLOT_RECLAIMED;
}

/* Before a slot of a guarded span can be used again. */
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
    struct verdicts verdicts;
    uint64_t states, sampled, told = 0;
    do {
        verdicts.states = gl_bytes_load(&span->states[first.index]);
        states = judge(&verdicts, marks, epoch, fate);
        sampled = gl_bytes_with(verdicts.states, GL_SLOT_SAMPLED);
        GL_FOR_MEMBERS(sweep->observer ? verdicts.leaked & sampled & ~told : 0)
        {
            sweep->observer->sampled((struct gl_slot){span, first.index + byte},
                                     span->samples[first.index + byte], fate);
        }
        told |= verdicts.leaked & sampled;
        GL_FOR_MEMBERS(gl_peek(&span->flags) & GL_SPAN_PROTECTED ? verdicts.taken : 0)
        {
            unprotect(sweep, (struct gl_slot){span, first.index + byte});
        }
    } while (states != verdicts.states &&
             !gl_bytes_replace(&span->states[first.index], verdicts.states, states));

    for (uint64_t dropped = sampled & verdicts.taken; dropped; dropped &= dropped - 1)
        gl_heap_drop_sample(sweep->heap, span);
    counts->born += gl_bytes_count(verdicts.born);
    counts->reached += gl_bytes_count(verdicts.reached);
    if (verdicts.unreachable) {
        counts->unreachable += gl_bytes_count(verdicts.unreachable);
        counts->taken += gl_bytes_count(verdicts.taken);
        counts->leaked += gl_bytes_count(verdicts.leaked);
        counts->unsampled += gl_bytes_count(verdicts.leaked & ~sampled);
    }
    if (GL_UNLIKELY(sweep->mode == GL_MODE_AUDIT)) {
        GL_FOR_MEMBERS(verdicts.unreachable |
                       (verdicts.reached & gl_bytes_with(states, GL_SLOT_CONDEMNED)))
        {
            counts->suspects +=
                gl_audit_judge(sweep->heap, (struct gl_slot){span, first.index + byte},
                               verdicts.reached >> byte * 8 & 1);
        }
    }
}

static enum gl_fate fate_of_leaks(const struct gl_sweep *sweep)
{
    if (sweep->halted && *sweep->halted)
        return GL_FATE_KEPT;
    if (sweep->mode == GL_MODE_PARK)
        return GL_FATE_PARKED;
    return sweep->mode == GL_MODE_COLLECT ? GL_FATE_RECLAIMED : GL_FATE_KEPT;
}

static void sweep_span(struct gl_sweep *sweep, struct gl_span *span)
{
    struct gl_heap *heap = sweep->heap;
    const _Atomic uint8_t *marks = gl_heap_marks(heap, span);
    size_t slots = gl_heap_slot_count(heap, span), size = gl_peek(&span->slot_size);
    uint8_t epoch = gl_peek(&heap->birth_state) & GL_SLOT_EPOCH;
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
    if (sweep->parking && (fate == GL_FATE_PARKED || sweep->mode == GL_MODE_AUDIT))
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
    struct gl_range rest = gl_chunks_range(&sweep->heap->chunks);
    for (struct gl_span *span; (span = gl_heap_next_span(sweep->heap, &rest));) {
        bool withdrawn = gl_peek(&span->parking);
        if (withdrawn)
            gl_parking_consider_withdrawn(sweep->parking, span);
        if (!withdrawn || sweep->mode == GL_MODE_AUDIT) /* that withdraws live blocks too */
            sweep_span(sweep, span);
    }
    if (sweep->observer)
        sweep->observer->finished();
}

/* Eight slots' verdicts, as things stand. */
GL_INLINE struct verdicts foresee(const struct gl_heap *heap, struct gl_span *span, size_t index)
{
    struct verdicts verdicts = {.states = gl_bytes_load(&span->states[index])};
    judge(&verdicts, gl_bytes_load(&gl_heap_marks(heap, span)[index]),
          gl_peek(&heap->birth_state) & GL_SLOT_EPOCH, GL_FATE_PARKED);
    return verdicts;
}

/* Whether the last call for this span was about the same block, which then began otherwise. */
static bool has_changed(struct gl_slot slot)
{
    uint64_t words[8] = {0}, sum = 0;
    struct gl_range block = gl_slot_range(slot);
    if (gl_peek(&slot.span->flags) || gl_peek(&slot.span->parking) ||
        !gl_cpu_copy(words, block.start, gl_min(block.end - block.start, sizeof words)))
        return false;
    for (size_t i = 0; i < GL_COUNT(words); i++)
        sum = (sum ^ sum >> 32 ^ words[i]) * UINT64_C(0x9e3779b97f4a7c15);
    bool changed =
        slot.span->fingerprint_slot == slot.index + 1 && slot.span->fingerprint != sum >> 48;
    slot.span->fingerprint_slot = (uint16_t)(slot.index + 1);
    slot.span->fingerprint = (uint16_t)(sum >> 48);
    return changed;
}

static void save_span(const struct gl_heap *heap, struct gl_span *span, gl_word_visitor *save,
                      void *context)
{
    gl_evidence_strike(span);
    for (size_t index = 0; index < gl_heap_slot_count(heap, span); index += 8) {
        GL_FOR_MEMBERS(foresee(heap, span, index).unreachable)
        {
            save(context, 0, gl_slot_range((struct gl_slot){span, index + byte}).start);
        }
    }
}

struct gl_forecast gl_sweep_forecast(const struct gl_heap *heap, gl_word_visitor *save,
                                     void *context)
{
    struct gl_range rest = gl_chunks_range(&heap->chunks);
    struct gl_forecast forecast = {0};
    for (struct gl_span *span; (span = gl_heap_next_span(heap, &rest));) {
        struct gl_slot last = {0};
        size_t blocks = 0, old = 0;
        for (size_t index = 0; index < gl_heap_slot_count(heap, span); index += 8) {
            struct verdicts verdicts = foresee(heap, span, index);
            blocks += gl_bytes_count(verdicts.leaked);
            old += gl_bytes_count(
                verdicts.leaked &
                gl_bytes_equal(verdicts.states & gl_bytes_of(GL_SLOT_EPOCH), GL_EPOCH_OLD));
            if (verdicts.unreachable)
                last = (struct gl_slot){span,
                                        index + (size_t)__builtin_ctzl(verdicts.unreachable) / 8};
        }
        bool in_use = last.span && has_changed(last);
        if (in_use)
            save_span(heap, span, save, context);
        if (in_use || !last.span) {
            span->fingerprint_slot = 0; /* the slot may hold another block by the next call */
            continue;
        }
        forecast.blocks += blocks;
        forecast.once_reached_bytes += old * gl_peek(&span->slot_size);
    }
    return forecast;
}

bool gl_sweep_dooms(const struct gl_heap *heap, uintptr_t address)
{
    struct gl_slot slots[2];
    for (unsigned count = gl_words_resolve(heap, address & GL_ADDRESS_MASK, slots); count--;) {
        struct verdicts verdicts = {.states = gl_slot_state(slots[count])};
        judge(&verdicts, gl_peek(&gl_heap_marks(heap, slots[count].span)[slots[count].index]),
              gl_peek(&heap->birth_state) & GL_SLOT_EPOCH, GL_FATE_RECLAIMED);
        if (verdicts.unreachable)
            return true;
    }
    return false;
}
