#include "preload/malloc/slow_paths.h"

#include "preload/process/program_threads.h"
#include "preload/process/start.h"
#include "preload/stacks/sampler.h"
#include "scan/heap/parked.h"
#include "scan/os/log.h"
#include "scan/park/evidence.h"
#include "scan/park/lanes.h"
#include "scan/runtime/collector.h"
#include "scan/runtime/shortage.h"
#include "scan/threads/safepoint.h"
#include "scan/threads/threads.h"

#include <errno.h>

/* From this size on, dropping pages is cheaper than zeroing them. */
#define ZEROED_BY_KERNEL (4 * GL_MIB)
enum { MOST_COMPLAINTS = 10 };

/* After a call on a large block. A stop waits for one piece at most. */
static void shed_unwanted_memory(void)
{
    struct gl_chunks *chunks = &gl_heap.chunks;
    for (size_t most = chunks->unwanted_count; most && chunks->unwanted_count; most--) {
        gl_defer_stops();
        gl_chunks_shed(chunks);
        gl_allow_stops();
    }
}

/* ---- Allocating ---- */

/* Leaves in *outermost whether the caller may wait for the collector. */
static struct gl_cached take(unsigned class, size_t request, size_t alignment, uintptr_t frame,
                             bool *outermost)
{
    struct gl_cached slot = {0};
    *outermost = gl_defer_stops();
    struct gl_cache *cache = gl_thread_cache();
    if (class == GL_CLASS_LARGE)
        slot = gl_heap_take_large(&gl_heap, cache->shard, request, alignment);
    else if (cache == &gl_no_cache)
        gl_heap_take_slots(&gl_heap, 0, class, &slot, 1);
    else if (GL_UNLIKELY(gl_load_relaxed(&gl_heap.segregated[class])))
        slot = gl_cache_take_from_lane(&gl_heap, cache, class,
                                       gl_lane_of(class, frame, gl_end_of_stack(frame)));
    else
        slot = gl_cache_take(&gl_heap, cache, class);
    gl_allow_stops();
    return slot;
}

static void *hand_out_small(struct gl_cached cached, unsigned class, size_t request,
                            enum gl_allocator called)
{
    struct gl_bin *bin = &gl_local_cache->bins[class];
    void *block = gl_cached_hand_out(&gl_heap, cached);
    struct gl_slot slot;
    if (bin->countdown > 1)
        bin->countdown--;
    else if (bin->capacity && gl_heap_find(&gl_heap, (uintptr_t)block, &slot))
        bin->countdown = gl_sampler_on_allocate(slot, request, called, bin->countdown);
    return block;
}

static struct gl_span *span_of_large(struct gl_cached cached)
{
    return (struct gl_span *)((char *)cached.state - offsetof(struct gl_span, states));
}

static void *hand_out_large(struct gl_cached cached, size_t request, enum gl_allocator called)
{
    bool zeroed = called == GL_BY_CALLOC;
    struct gl_slot slot = {span_of_large(cached), 0};
    size_t size = slot.span->slot_size;
    shed_unwanted_memory();
    if (size < ZEROED_BY_KERNEL)
        gl_erase(cached, size, zeroed);
    else if (!gl_cached_is_zeroed(cached) && (zeroed || size <= gl_heap.clear_limit))
        gl_zero_pages(gl_slot_range(slot));
    void *block = gl_cached_hand_out(&gl_heap, cached);
    gl_sampler_on_allocate(slot, request, called, 0);
    return block;
}

/* A segregated class comes here for every block, and must not wait more often than at refills. A
 * spare span, like a cached slot, is memory that the heap had already. */
static bool is_pacing_due(unsigned class, struct gl_cached slot)
{
    if (class == GL_CLASS_LARGE)
        return !span_of_large(slot)->reused;
    struct gl_bin *bin = &gl_local_cache->bins[class];
    if (!gl_load_relaxed(&gl_heap.segregated[class]) || !bin->capacity)
        return true;
    bin->batch = bin->batch + 1 < bin->capacity ? (uint16_t)(bin->batch + 1) : 0;
    return !bin->batch;
}

void *gl_allocate_slowly(size_t request, size_t alignment, enum gl_allocator called)
{
    gl_ensure_started();
    unsigned class = alignment > GL_MIN_ALIGNMENT
                         ? gl_class_of_aligned(gl_heap.classes, request, alignment)
                         : gl_class_of(request);
    uintptr_t frame = (uintptr_t)__builtin_frame_address(0) + sizeof frame;
    bool outermost;
    struct gl_cached slot = take(class, request, alignment, frame, &outermost);
    /* No collection makes room for a request that is absurd. */
    if (!slot.block && outermost && request < GL_AREA_MAX && gl_collector_make_room(request))
        slot = take(class, request, alignment, frame, &outermost);
    if (!slot.block && outermost && request < GL_AREA_MAX && gl_return_addresses())
        slot = take(class, request, alignment, frame, &outermost);
    if (!slot.block) {
        errno = ENOMEM;
        return NULL;
    }
    if (outermost && is_pacing_due(class, slot))
        gl_collector_pace(&gl_heap, request);
    if (class == GL_CLASS_LARGE)
        return hand_out_large(slot, request, called);
    gl_erase(slot, gl_heap.classes[class].size, called == GL_BY_CALLOC);
    return hand_out_small(slot, class, request, called);
}

/* ---- Freeing, resizing and measuring ---- */

static bool was_reclaimed(uintptr_t address)
{
    struct gl_slot slot;
    if (gl_heap_find(&gl_heap, address, &slot))
        return gl_slot_range(slot).start == address &&
               (gl_slot_state(slot) & ~GL_SLOT_CACHED) == GL_SLOT_RECLAIMED;
    gl_defer_stops();
    bool reclaimed = gl_chunks_was_reclaimed(&gl_heap.chunks, address);
    gl_allow_stops();
    return reclaimed;
}

/* Counts and logs a pointer that was passed to `function`, but is no live block. */
static void report_bad_block(void *block, const char *function)
{
    uintptr_t address = (uintptr_t)block;
    struct gl_slot slot;
    if (was_reclaimed(address)) {
        gl_count_reclaimed_free();
        if (gl_collector_halt("the program freed a block that had been reclaimed"))
            gl_log("%s(%p): this block looked unreachable and was reclaimed, so the program hides "
                   "pointers and may be damaged; nothing more will be reclaimed",
                   function, block);
        return;
    }
    bool freed =
        gl_heap_find(&gl_heap, address, &slot)
            ? gl_slot_range(slot).start == address
            : gl_area_has(&gl_heap.chunks.space, address) && address % GL_MIN_ALIGNMENT == 0;
    if (gl_count_bad_free() < MOST_COMPLAINTS)
        gl_log("%s(%p) ignored: %s", function, block,
               freed ? "double free, the block was freed before"
                     : "invalid pointer, not the start of a block from malloc");
}

/* A call on a block. A slot's index does not keep it reachable, so stops are
 * deferred from before the lookup until the slot has last been used (span.held). */
struct operation {
    struct gl_slot slot;
    bool outermost, resurrected;
    size_t usable;
};

/* Under free=ignore the program may go on using a freed block, even one that is in quarantine. */
static bool revive(void *block, struct gl_slot *slot)
{
    if (gl_options.free != GL_FREE_IGNORE || !gl_heap_find(&gl_heap, (uintptr_t)block, slot) ||
        gl_slot_range(*slot).start != (uintptr_t)block)
        return false;
    uint8_t state = gl_slot_state(*slot);
    while (state & GL_SLOT_ALLOCATED &&
           !atomic_compare_exchange_weak(&slot->span->states[slot->index], &state,
                                         state & (uint8_t)~GL_SLOT_QUARANTINED))
        continue;
    return state & GL_SLOT_ALLOCATED;
}

static bool look_up(void *block, struct gl_slot *slot)
{
    GL_CHECK("span.held", gl_stops_are_deferred());
    return gl_find_live(block, slot);
}

/* Returns false, with stops allowed again, if `block` is none that the program holds. */
static bool begin_operation(void *block, struct operation *op)
{
    gl_ensure_started();
    *op = (struct operation){.outermost = gl_defer_stops()};
    do { /* again if the span was withdrawn just then */
        if (!look_up(block, &op->slot) && !revive(block, &op->slot)) {
            gl_parked_unpark_block(&gl_heap, (uintptr_t)block);
            if (!look_up(block, &op->slot)) {
                gl_allow_stops();
                return false;
            }
        }
        if (GL_UNLIKELY(gl_slot_state(op->slot) & GL_SLOT_CONDEMNED))
            op->resurrected |= gl_evidence_resurrect(op->slot, op->outermost);
    } while (GL_UNLIKELY(gl_state_is_parked(gl_slot_state(op->slot))));
    op->usable = gl_slot_usable_size(op->slot);
    return true;
}

static void end_operation(void *block, const struct operation *op, const char *verb)
{
    GL_CHECK("span.held", gl_stops_are_deferred());
    gl_allow_stops();
    if (GL_UNLIKELY(op->resurrected))
        gl_evidence_tell((uintptr_t)block, op->usable, verb);
}

/* The program is done with the block, or is resizing it. Returns whether it has a sample. */
static bool report_to_sampler(const struct operation *op)
{
    const struct gl_sample *sample = gl_slot_sample(op->slot);
    if (sample && op->outermost)
        gl_sampler_on_free(op->slot, *sample);
    return sample != NULL;
}

static void drop_sample(struct gl_slot slot)
{
    if (gl_slot_sample(slot) &&
        atomic_fetch_and(&slot.span->states[slot.index], (uint8_t)~GL_SLOT_SAMPLED) &
            GL_SLOT_SAMPLED)
        gl_heap_drop_sample(&gl_heap, slot.span);
}

static enum gl_free_mode free_mode(void)
{
    /* With no collector to take them later, freed blocks would pile up. */
    if (gl_heap.honours_free || gl_collector_retired())
        return GL_FREE_NOW;
    /* Parking, and a halted collector, reuse only blocks that the program has freed. So those have
     * to be marked as such even under free=ignore. */
    bool must_know = gl_collector_halted() || gl_mode_parks(gl_options.mode);
    return must_know ? GL_FREE_QUARANTINE : gl_options.free;
}

static void give_back(struct gl_slot slot)
{
    GL_CHECK("span.held", gl_stops_are_deferred());
    if (slot.span->class == GL_CLASS_LARGE) {
        uint8_t state = atomic_exchange(slot.span->states, GL_SLOT_FREED);
        if (state & GL_SLOT_ALLOCATED || gl_state_is_parked(state)) /* else freed twice at once */
            gl_heap_free_large(&gl_heap, slot.span);
    } else if (!gl_load_relaxed(&slot.span->parking) || !gl_parked_free(&gl_heap, slot)) {
        gl_cache_give(&gl_heap, gl_thread_cache(), slot);
    }
}

/* Where frees are not honoured, every one comes here. A plain block needs no lock for that. */
GL_INLINE bool try_to_put_off(void *block)
{
    enum gl_free_mode mode = free_mode();
    return mode != GL_FREE_NOW &&
           gl_cache_try_flag(&gl_heap, gl_local_cache, block,
                             mode == GL_FREE_QUARANTINE ? GL_SLOT_QUARANTINED : 0);
}

void gl_free_slowly(void *block)
{
    struct operation op;
    if (try_to_put_off(block))
        return;
    if (!begin_operation(block, &op)) {
        report_bad_block(block, "free");
        return;
    }
    bool large = op.slot.span->class == GL_CLASS_LARGE;
    report_to_sampler(&op);
    enum gl_free_mode mode = free_mode();
    if (mode != GL_FREE_IGNORE)
        drop_sample(op.slot);
    if (mode == GL_FREE_QUARANTINE)
        op.slot.span->states[op.slot.index] |= GL_SLOT_QUARANTINED;
    else if (mode == GL_FREE_NOW)
        give_back(op.slot);
    end_operation(block, &op, "freed");
    if (large)
        shed_unwanted_memory();
}

enum gl_resizing gl_resize_slowly(void *block, size_t request, size_t *usable)
{
    struct operation op;
    if (!begin_operation(block, &op)) {
        report_bad_block(block, "realloc");
        return GL_RESIZE_REFUSED;
    }
    *usable = op.usable;
    bool large = op.slot.span->class == GL_CLASS_LARGE;
    bool resized = !large && request <= op.usable && request >= op.usable / 2;
    /* Shrinking would free the block's tail at once, which only free=now may do. */
    if (large && request >= GL_SMALL_LIMIT / 2 && (gl_heap.honours_free || request > op.usable))
        resized = gl_heap_resize_large(&gl_heap, op.slot.span, request);
    bool sampled = resized && (report_to_sampler(&op) || large);
    end_operation(block, &op, "reallocated");
    if (sampled)
        gl_sampler_on_allocate(op.slot, request, GL_BY_REALLOC, 0);
    if (resized && large)
        shed_unwanted_memory();
    if (resized && large && op.outermost)
        gl_collector_pace(&gl_heap, gl_excess(request, op.usable));
    gl_keep_reachable(block);
    return resized ? GL_RESIZE_DONE : GL_RESIZE_MOVE;
}

size_t gl_measure_slowly(void *block)
{
    struct operation op;
    if (!begin_operation(block, &op))
        return 0;
    end_operation(block, &op, "measured");
    return op.usable;
}
