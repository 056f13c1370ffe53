#include "scan/cycle/forecast.h"

#include "scan/cycle/slot_fates.h"
#include "scan/os/hash.h"
#include "scan/os/safe_read.h"
#include "scan/park/evidence.h"

/* Eight slots' fates, as things stand. */
GL_INLINE struct fates foresee(const struct gl_heap *heap, struct gl_span *span, size_t index)
{
    struct fates fates = {.states = gl_bytes_load(&span->states[index])};
    judge(&fates, gl_bytes_load(&gl_heap_marks(heap, span)[index]),
          gl_load_relaxed(&heap->birth_state) & GL_SLOT_EPOCH, GL_FATE_PARKED);
    return fates;
}

/* Whether the last call for this span was about the same block, which then began otherwise. */
static bool has_changed(struct gl_slot slot)
{
    uint64_t words[8] = {0}, sum = 0;
    struct gl_range block = gl_slot_range(slot);
    size_t bytes = gl_min(block.end - block.start, sizeof words);
    struct gl_reader reader = {.method = GL_READ_DIRECTLY};
    if (gl_load_relaxed(&slot.span->flags) || gl_load_relaxed(&slot.span->parking) ||
        gl_safe_read_some(&reader, words, block.start, bytes) < bytes)
        return false;
    for (size_t i = 0; i < GL_COUNT(words); i++)
        sum = gl_hash_mix(sum ^ sum >> 32 ^ words[i]);
    bool changed =
        slot.span->fingerprint_slot == slot.index + 1 && slot.span->fingerprint != sum >> 48;
    slot.span->fingerprint_slot = (uint16_t)(slot.index + 1);
    slot.span->fingerprint = (uint16_t)(sum >> 48);
    return changed;
}

static void save_span(const struct gl_heap *heap, struct gl_span *span, gl_word_visitor *save,
                      void *context)
{
    gl_evidence_spare_span(span);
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
            struct fates fates = foresee(heap, span, index);
            blocks += gl_bytes_count(fates.leaked);
            old += gl_bytes_count(
                fates.leaked &
                gl_bytes_equal(fates.states & gl_bytes_of(GL_SLOT_EPOCH), GL_EPOCH_OLD));
            if (fates.unreachable)
                last =
                    (struct gl_slot){span, index + (size_t)__builtin_ctzl(fates.unreachable) / 8};
        }
        bool in_use = last.span && has_changed(last);
        if (in_use)
            save_span(heap, span, save, context);
        if (in_use || !last.span) {
            span->fingerprint_slot = 0; /* the slot may hold another block by the next call */
            continue;
        }
        forecast.blocks += blocks;
        forecast.once_reached_bytes += old * gl_load_relaxed(&span->slot_size);
    }
    return forecast;
}

bool gl_sweep_dooms(const struct gl_heap *heap, uintptr_t address)
{
    struct gl_slot slots[2];
    for (unsigned count = gl_words_resolve(heap, address & GL_ADDRESS_MASK, slots); count--;) {
        struct fates fates = {.states = gl_slot_state(slots[count])};
        judge(&fates, gl_load_relaxed(&gl_heap_marks(heap, slots[count].span)[slots[count].index]),
              gl_load_relaxed(&heap->birth_state) & GL_SLOT_EPOCH, GL_FATE_RECLAIMED);
        if (fates.unreachable)
            return true;
    }
    return false;
}
