#include "scan/cycle/audit.h"

#include "scan/mark/words.h"
#include "scan/os/guard.h"
#include "scan/os/own.h"
#include "scan/os/pages.h"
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

struct summing {
    struct gl_range block;
    uint64_t sum;
};

/* Words of zero add nothing, so it does not matter which untouched pages are skipped. */
GL_READS_ANY_MEMORY static void add_words(void *context, struct gl_range range)
{
    struct summing *summing = context;
    uint64_t sum = summing->sum;
    for (uintptr_t at = range.start; at < range.end; at += 8) {
        uint64_t mixed = gl_load_word(at) * (at * UINT64_C(0x9e3779b97f4a7c15) + 1);
        sum += mixed ^ mixed >> 32;
    }
    summing->sum = sum;
}

static void add_block(void *argument)
{
    struct summing *summing = argument;
    if (summing->block.end - summing->block.start < SPARSE_BLOCK)
        add_words(summing, summing->block);
    else
        gl_pages_each(summing->block, GL_PAGES_ANONYMOUS, add_words, summing);
}

static uint32_t checksum_of(struct gl_slot slot)
{
    struct summing summing = {.block = gl_slot_range(slot)};
    return gl_guarded(0, add_block, &summing) ? (uint32_t)summing.sum : 0;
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
