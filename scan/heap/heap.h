/* heap.h - spans by size class, large blocks, and the lookup from address to slot.
 *
 * Ownership  A span belongs to a shard. Threads spread over the shards and move slots between
 *            spans and their caches (cache.h) in batches; any thread may free into any span.
 * Locking    `caches_lock`, `parked_lock`, shard locks, then the chunks' lock. All are held across
 *            fork.
 * Signals    Lookups take no lock and are async-signal-safe. Nothing else is. */
#ifndef GL_HEAP_H
#define GL_HEAP_H

#include "scan/heap/chunks.h"

enum { GL_SHARDS = 8, GL_LANES = 64, GL_LARGE_SPARES = 16 };

struct gl_shard {
    _Alignas(64) struct gl_lock lock;
    struct gl_span *partial[GL_CLASS_LARGE]; /* rings of spans that may have a free slot */
    struct gl_span **lanes[GL_CLASS_LARGE];  /* the same for each lane, once one is used */
    struct gl_span *retired;                 /* descriptors that wait for the cycle's end */

    /* Spans of large blocks that were just freed, oldest first. They stay published. */
    struct gl_span *spares[GL_LARGE_SPARES];
    size_t spare_count, spare_bytes;
    size_t spare_allowance; /* earned by frees */

    _Atomic size_t taken_bytes;  /* written under the lock */
    _Atomic size_t handed_bytes; /* ever, so it only grows */
};

enum gl_heap_phase { GL_HEAP_IDLE, GL_HEAP_MARKING, GL_HEAP_SWEEPING };

struct gl_heap {
    _Atomic uint8_t birth_state; /* GL_SLOT_ALLOCATED and the epoch; changes in a pause */
    enum gl_heap_phase phase;    /* changes under every shard's lock */
    bool honours_free;           /* false: no freed block goes to a cache */
    size_t clear_limit;          /* malloc erases old contents from slots up to this size */
    bool forgiving;              /* this verdict need not be exact, and no report will draw on it */
    _Atomic bool any_replaced;   /* the program has put pages of its own into some span */
    bool keeps_samples;          /* nearly every block gets one, so their tables stay */
    _Atomic uint8_t
        *doubtful; /* a bit for each chunk (verify_exemptions.h); NULL unless verifying */
    /* Lets a barrier forget pages that are in no span any more, and are about to be replaced. */
    void (*_Atomic before_remapping)(struct gl_range pages);
    struct gl_chunks chunks;
    struct gl_class classes[GL_CLASS_COUNT];
    _Atomic unsigned shards_used;
    struct gl_shard shards[GL_SHARDS];

    /* The slots of such a class bypass the caches, and come from the lane of their call site. */
    _Atomic bool segregated[GL_CLASS_COUNT];

    struct gl_cache *_Atomic caches; /* all that were ever made */
    struct gl_lock caches_lock; /* see cache.h; shares the next one's rank, and lies before it */

    struct gl_lock parked_lock;  /* see parked.h */
    _Atomic size_t parked_bytes; /* in GL_SLOT_PARKED: the statistic evicted_bytes */
    _Atomic bool any_wanted;     /* some span has become GL_SPAN_WANTED */
};

/* A slot on its way through a cache. */
struct gl_cached {
    void *block;
    _Atomic uint8_t *state;
};

/* Not memmove, which leaves dozens of addresses in vector registers that little else overwrites.
 * They would keep the blocks that these slots become. */
GL_INLINE void gl_cached_move_down(struct gl_cached *slots, size_t distance, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        slots[i] = slots[i + distance];
        __asm__ volatile("" : : : "memory");
    }
}

/* `heap` must be zeroed. Maps nothing yet. */
void gl_heap_init(struct gl_heap *heap);

/* The bytes of all slots that are allocated or cached, outside withdrawn spans; and of all that
 * ever were. */
size_t gl_heap_used_bytes(const struct gl_heap *heap);
size_t gl_heap_handed_bytes(const struct gl_heap *heap);

/* An upper bound on the resident size of the heap's range. */
size_t gl_heap_footprint(const struct gl_heap *heap);

/* The share of a growing heap that is not used bytes: empty parts of spans, and spare chunks. */
unsigned gl_heap_slack_percent(const struct gl_heap *heap);

/* Moves up to `count` free slots into `slots`, and returns how many: 0 when memory ran out. */
size_t gl_heap_take_slots(struct gl_heap *heap, unsigned shard, unsigned class,
                          struct gl_cached *slots, size_t count);

/* One slot from `lane`, which is not 0. Its block is NULL when memory ran out. */
struct gl_cached gl_heap_take_from_lane(struct gl_heap *heap, unsigned shard, unsigned class,
                                        unsigned lane);

/* For the sweeper: lets every call site use the span's free slots again. */
void gl_heap_leave_lane(struct gl_heap *heap, struct gl_span *span);

void gl_heap_give_slots(struct gl_heap *heap, const struct gl_cached *slots, size_t count);

/* These three may leave memory for gl_chunks_shed. The first returns a cached slot, with a NULL
 * block when memory ran out. The caller of the last has set the slot's state to freed or reclaimed.
 */
struct gl_cached gl_heap_take_large(struct gl_heap *heap, unsigned shard, size_t request,
                                    size_t alignment);
bool gl_heap_resize_large(struct gl_heap *heap, struct gl_span *span, size_t request);
void gl_heap_free_large(struct gl_heap *heap, struct gl_span *span);

/* For the sweeper: frees and sheds, and keeps no spare. */
void gl_heap_give_large(struct gl_heap *heap, struct gl_span *span);

/* For the sweeper, which has set `count` states of a small span to free ones. */
void gl_heap_swept(struct gl_heap *heap, struct gl_span *span, size_t count);

/* Retires empty spans and returns free memory to the kernel, with the free pages of spans that are
 * mostly empty. Returns the bytes released. */
size_t gl_heap_trim(struct gl_heap *heap);

/* Retires only the empty spans that each shard keeps: one for a class, and a few large ones. */
void gl_heap_drop_spare_spans(struct gl_heap *heap);

/* gl_heap_trim in short steps. Returns whether more are to come. */
struct gl_trim {
    bool every_span; /* however full, although that breaks up huge pages */
    size_t released_bytes;
    size_t next_chunk, pieces_left;
};
bool gl_heap_trim_step(struct gl_heap *heap, struct gl_trim *trim);

/* Leaving a cycle recycles the descriptors that were retired during it. */
void gl_heap_set_phase(struct gl_heap *heap, enum gl_heap_phase phase);

/* In a forked child, once the locks are free: no cycle is under way there. */
void gl_heap_after_fork(struct gl_heap *heap);

/* With the world stopped, at the verdict: blocks born from now on are exempt from its sweep. */
void gl_heap_advance_epoch(struct gl_heap *heap);

/* Attaches a sample to an allocated slot, from the thread that allocated it. Fails without memory.
 */
bool gl_heap_add_sample(struct gl_heap *heap, struct gl_slot slot, struct gl_sample sample);

/* Accounts for a sampled slot whose state is about to lose the flag. */
void gl_heap_drop_sample(struct gl_heap *heap, struct gl_span *span);

/* Sets a span flag on all spans in `range`. Async-signal-safe for the caller's own blocks. */
void gl_heap_flag(struct gl_heap *heap, struct gl_range range, uint8_t flag);

void gl_heap_lock_all(struct gl_heap *heap);
void gl_heap_unlock_all(struct gl_heap *heap);

/* Finds the slot, allocated or not, that contains `address`. Any bit pattern is valid input. */
GL_INLINE bool gl_heap_find(const struct gl_heap *heap, uintptr_t address, struct gl_slot *slot)
{
    gl_chunk_entry entry = gl_chunks_entry(&heap->chunks, address);
    if (!entry)
        return false;
    const struct gl_class *class = &heap->classes[gl_entry_class(entry)];
    slot->span = gl_entry_span(entry);
    slot->index = gl_entry_offset(entry, address) * class->reciprocal >> GL_RECIPROCAL_SHIFT;
    if (gl_entry_class(entry) == GL_CLASS_LARGE)
        return address - slot->span->base < gl_load_relaxed(&slot->span->slot_size);
    return slot->index < class->slots;
}

GL_INLINE _Atomic uint8_t *gl_heap_marks(const struct gl_heap *heap, struct gl_span *span)
{
    return span->states + heap->classes[span->class].table_bytes;
}

GL_INLINE size_t gl_heap_slot_count(const struct gl_heap *heap, const struct gl_span *span)
{
    return heap->classes[span->class].slots;
}

/* Returns the first span that overlaps *rest and moves rest->start past it, or returns NULL.
 * Dormant spans are left out, and those that come and go meanwhile may be. Only valid during a
 * cycle (span.stable). */
struct gl_span *gl_heap_next_span(const struct gl_heap *heap, struct gl_range *rest);

#define GL_EVERYWHERE ((struct gl_range){0, UINTPTR_MAX})

#endif
