#include "scan/heap/parked.h"

#include "scan/heap/shard.h"
#include "scan/heap/stub.h"

/* ---- Eight slots at a time (bytes.h) ---- */

static uint64_t matching(uint64_t states, uint8_t mask, uint8_t value)
{
    return gl_bytes_equal(states & gl_bytes_of(mask), value);
}

static uint64_t condemned_of(uint64_t states)
{
    return matching(states, GL_SLOT_ALLOCATED | GL_SLOT_QUARANTINED | GL_SLOT_PARKED,
                    GL_SLOT_ALLOCATED | GL_SLOT_PARKED);
}

static uint64_t free_of(uint64_t states)
{
    return matching(states, GL_SLOT_ALLOCATED | GL_SLOT_CACHED, 0);
}

static uint64_t parked_of(uint64_t states)
{
    return matching(states, GL_SLOT_ALLOCATED | GL_SLOT_PARKED, GL_SLOT_PARKED);
}

static uint64_t withdrawn_of(uint64_t states)
{
    return matching(states, (uint8_t)~GL_SLOT_FREED, GL_SLOT_WITHDRAWN);
}

static uint64_t evictable_of(uint64_t states)
{
    return condemned_of(states) | free_of(states);
}

static uint64_t unused_of(uint64_t states)
{
    return parked_of(states) | gl_bytes_equal(states, GL_SLOT_WITHDRAWN);
}

static uint64_t none_of(uint64_t states)
{
    (void)states;
    return 0;
}

static bool holds_only(const struct gl_heap *heap, const struct gl_span *span,
                       uint64_t (*members_of)(uint64_t states))
{
    size_t slots = gl_heap_slot_count(heap, span), members = 0;
    for (size_t at = 0; at < slots; at += 8)
        members += gl_bytes_count(members_of(gl_bytes_load(&span->states[at])));
    return members == slots;
}

struct toggled {
    size_t blocks, vacancies;
};

/* Flips GL_SLOT_ALLOCATED in the blocks, and gives the vacant slots a new state. */
static struct toggled toggle(const struct gl_heap *heap, struct gl_span *span,
                             uint64_t (*blocks_of)(uint64_t), uint64_t (*vacancies_of)(uint64_t),
                             uint8_t vacant)
{
    struct toggled toggled = {0};
    for (size_t at = 0; at < gl_heap_slot_count(heap, span); at += 8) {
        uint64_t states, blocks, vacancies;
        do {
            states = gl_bytes_load(&span->states[at]);
            blocks = blocks_of(states);
            vacancies = vacancies_of(states);
        } while (!gl_bytes_replace(&span->states[at], states,
                                   ((states ^ blocks * GL_SLOT_ALLOCATED) & ~(vacancies * 0xff)) |
                                       vacancies * vacant));
        toggled.blocks += gl_bytes_count(blocks);
        toggled.vacancies += gl_bytes_count(vacancies);
    }
    return toggled;
}

/* ---- Leaving and coming back ---- */

static struct gl_span *span_at(const struct gl_heap *heap, uintptr_t address)
{
    return gl_entry_span(gl_chunks_entry(&heap->chunks, address));
}

static void count_parked(struct gl_heap *heap, struct gl_span *span, size_t parked)
{
    heap->parked_bytes += (parked - span->parked) * span->slot_size;
    span->parked = (uint16_t)parked;
}

/* While withdrawn, a span counts its vacant slots as taken, and one more so that it is never
 * retired (parked.late). Its bytes do not count as used. */
bool gl_parked_withdraw(struct gl_heap *heap, struct gl_span *span, bool with_live)
{
    GL_CHECK("span.stable", heap->phase != GL_HEAP_IDLE);
    struct gl_shard *shard = &heap->shards[span->shard];
    size_t slots = gl_heap_slot_count(heap, span);
    gl_lock(&heap->parked_lock, GL_RANK_PARKED);
    gl_lock(&shard->lock, GL_RANK_SHARD);
    bool large = span->class == GL_CLASS_LARGE; /* if free, it is on its way to being retired */
    bool fit = span_at(heap, span->base) == span && span->advised_in != heap->birth_state &&
               !(large && span->listed) &&
               (with_live || holds_only(heap, span, large ? condemned_of : evictable_of));
    if (fit) {
        span->parking = GL_SPAN_WITHDRAWN;
        if (span->listed)
            gl_shard_remove(shard, span);
        struct toggled toggled =
            toggle(heap, span, condemned_of, large ? none_of : free_of, GL_SLOT_WITHDRAWN);
        span->taken = (int16_t)(span->taken + (int)toggled.vacancies + 1);
        shard->taken_bytes -= (slots - toggled.vacancies) * span->slot_size;
        count_parked(heap, span, toggled.blocks);
        if (!toggled.blocks || (!with_live && toggled.blocks + toggled.vacancies < slots))
            gl_parked_want(heap, span);
    }
    gl_unlock(&shard->lock);
    gl_unlock(&heap->parked_lock);
    return fit;
}

void gl_parked_reinstate(struct gl_heap *heap, struct gl_span *span)
{
    struct gl_shard *shard = &heap->shards[span->shard];
    gl_lock(&heap->parked_lock, GL_RANK_PARKED);
    gl_lock(&shard->lock, GL_RANK_SHARD);
    size_t freed = toggle(heap, span, parked_of, withdrawn_of, GL_SLOT_FREED).vacancies;
    count_parked(heap, span, 0);
    span->parking = 0;
    span->taken--;
    shard->taken_bytes += gl_heap_slot_count(heap, span) * span->slot_size;
    gl_shard_take_back(heap, span, freed);
    gl_unlock(&shard->lock);
    gl_unlock(&heap->parked_lock);
    gl_chunks_shed_all(&heap->chunks);
}

bool gl_parked_is_empty(const struct gl_heap *heap, const struct gl_span *span)
{
    return holds_only(heap, span, withdrawn_of);
}

bool gl_parked_has_idle_page(const struct gl_heap *heap, const struct gl_span *span)
{
    size_t slots = gl_heap_slot_count(heap, span), size = span->slot_size;
    for (size_t page = 0; page < slots * size; page += GL_PAGE) {
        uint64_t condemned = 0, idle = 1;
        for (size_t i = page / size; idle & 1 && i < slots && i * size < page + GL_PAGE; i++) {
            uint8_t state = gl_load_relaxed(&span->states[i]);
            condemned |= condemned_of(state);
            idle = evictable_of(state) | parked_of(state) | withdrawn_of(state);
        }
        if (condemned & idle & 1)
            return true;
    }
    return false;
}

static bool is_marked(const struct gl_heap *heap, struct gl_span *span)
{
    for (size_t at = 0; at < heap->classes[span->class].table_bytes; at += 8)
        if (gl_bytes_with(gl_bytes_load(&gl_heap_marks(heap, span)[at]), GL_MARKED))
            return true;
    return false;
}

void gl_parked_shrink(struct gl_heap *heap, struct gl_span *span)
{
    GL_CHECK("span.stable", heap->phase != GL_HEAP_IDLE);
    gl_lock(&heap->parked_lock, GL_RANK_PARKED);
    if (span_at(heap, span->base) == span && !(span->parking & GL_SPAN_WANTED) &&
        !is_marked(heap, span) && holds_only(heap, span, unused_of)) {
        if (span->parking & GL_SPAN_STUB) {
            /* A fast path that still held the original would have stored a state in it. */
            GL_CHECK("parked.grace", holds_only(heap, span->next, unused_of));
            gl_stub_drop_original(heap, span);
        }
        if (span->class == GL_CLASS_LARGE)
            gl_chunks_include(&heap->chunks, GL_CHUNKS_DORMANT, gl_span_range(span), true);
        else
            gl_stub_replace(heap, span);
    }
    gl_unlock(&heap->parked_lock);
}

/* ---- Uses ---- */

/* Under the lock: the withdrawn span at `address`, with its whole descriptor; or NULL. */
static struct gl_span *wake(struct gl_heap *heap, uintptr_t address)
{
    GL_CHECK_LOCKED(&heap->parked_lock);
    struct gl_span *span = span_at(heap, address);
    if (!span || !span->parking ||
        (span->parking & GL_SPAN_STUB && !(span = gl_stub_expand(heap, span))))
        return NULL;
    if (gl_chunks_any(&heap->chunks, GL_CHUNKS_DORMANT, gl_range_at(address, 1)))
        gl_chunks_include(&heap->chunks, GL_CHUNKS_DORMANT, gl_span_range(span), false);
    return span;
}

/* Under the lock. Once half of the slots hold no parked block, the span is better off in memory. */
static bool unpark(struct gl_heap *heap, struct gl_slot slot)
{
    GL_CHECK_LOCKED(&heap->parked_lock);
    struct gl_span *span = slot.span;
    uint8_t state = gl_slot_state(slot);
    if (!gl_state_is_parked(state) ||
        !atomic_compare_exchange_strong(&span->states[slot.index], &state,
                                        state | GL_SLOT_ALLOCATED))
        return false;
    count_parked(heap, span, span->parked - 1U);
    if (span->parked <= gl_heap_slot_count(heap, span) / 2)
        gl_parked_want(heap, span);
    return true;
}

void gl_parked_unpark_block(struct gl_heap *heap, uintptr_t address)
{
    struct gl_slot slot;
    gl_lock(&heap->parked_lock, GL_RANK_PARKED);
    if (wake(heap, address) && gl_heap_find(heap, address, &slot) &&
        gl_slot_range(slot).start == address)
        unpark(heap, slot);
    gl_unlock(&heap->parked_lock);
}

size_t gl_parked_unpark_page(struct gl_heap *heap, uintptr_t page, struct gl_slot *first)
{
    size_t count = 0;
    bool explained = false, unparked = false;
    gl_lock(&heap->parked_lock, GL_RANK_PARKED);
    struct gl_span *span = wake(heap, page);
    if (span && !(span->parking & GL_SPAN_WANTED) && gl_heap_find(heap, page, first)) {
        size_t last = (page + GL_PAGE - 1 - span->base) / span->slot_size;
        count = gl_min(last + 1, gl_heap_slot_count(heap, span)) - first->index;
    }
    for (size_t i = 0; i < count; i++)
        explained |= !(unused_of(gl_load_relaxed(&span->states[first->index + i])) & 1);
    for (size_t i = 0; i < count && !explained; i++)
        unparked |= unpark(heap, (struct gl_slot){span, first->index + i});
    gl_unlock(&heap->parked_lock);
    return unparked ? count : 0;
}

bool gl_parked_free(struct gl_heap *heap, struct gl_slot slot)
{
    gl_lock(&heap->parked_lock, GL_RANK_PARKED);
    bool withdrawn = slot.span->parking;
    if (withdrawn)
        slot.span->states[slot.index] = GL_SLOT_WITHDRAWN | GL_SLOT_FREED;
    gl_unlock(&heap->parked_lock);
    return withdrawn;
}

bool gl_parked_advise(struct gl_heap *heap, struct gl_range range)
{
    bool any = false;
    range = gl_range_clip(range, gl_chunks_range(&heap->chunks));
    gl_lock(&heap->parked_lock, GL_RANK_PARKED);
    for (uintptr_t at = range.start; at < range.end; at = gl_align_up(at + 1, GL_CHUNK)) {
        struct gl_span *withdrawn = wake(heap, at), *span = span_at(heap, at);
        if (span)
            span->advised_in = heap->birth_state;
        if (!withdrawn)
            continue;
        withdrawn->parking |= GL_SPAN_NEEDED;
        gl_parked_want(heap, withdrawn);
        any = true;
    }
    gl_unlock(&heap->parked_lock);
    return any;
}

/* ---- For reports ---- */

static void visit_slots(const struct gl_heap *heap, const struct gl_span *span,
                        gl_parked_visitor *visit, void *context)
{
    size_t unsampled = 0;
    for (size_t i = 0; i < gl_heap_slot_count(heap, span); i++) {
        uint8_t state = gl_load_relaxed(&span->states[i]);
        if (gl_state_is_parked(state) && state & GL_SLOT_SAMPLED)
            visit(context, span->class, span->slot_size, &span->samples[i], 1);
        else
            unsampled += gl_state_is_parked(state);
    }
    if (unsampled)
        visit(context, span->class, span->slot_size, NULL, unsampled);
}

void gl_parked_each(const struct gl_heap *heap, gl_parked_visitor *visit, void *context)
{
    struct gl_range range = gl_chunks_range(&heap->chunks);
    for (uintptr_t at = range.start; at < range.end;) {
        const struct gl_span *span = span_at(heap, at);
        at = span ? gl_span_range(span).end : at + GL_CHUNK;
        if (span && span->parking & GL_SPAN_STUB)
            gl_stub_each(heap, span, visit, context);
        else if (span && span->parking)
            visit_slots(heap, span, visit, context);
    }
}
