#include "preload/blocks.h"

#include "preload/hunt/hunt.h"
#include "preload/threads.h"
#include "scan/cycle/addresses.h"
#include "scan/cycle/audit.h"
#include "scan/cycle/collector.h"
#include "scan/os/log.h"
#include "scan/os/safepoint.h"

#include <errno.h>

/* From this size on, dropping pages is cheaper than zeroing them. */
#define ZEROED_BY_KERNEL (4 * GL_MIB)
enum { MOST_COMPLAINTS = 10 };

/* Leaves in *outermost whether the caller may wait for the collector. */
static struct gl_cached take(unsigned class, size_t request, size_t alignment, bool *outermost)
{
    struct gl_cached slot = {0};
    *outermost = gl_defer_stops();
    struct gl_cache *cache = gl_thread_cache();
    if (class == GL_CLASS_LARGE)
        slot = gl_heap_take_large(&gl_heap, cache->shard, request, alignment);
    else if (cache != &gl_no_cache)
        slot = gl_cache_take(&gl_heap, cache, class);
    else
        gl_heap_take_slots(&gl_heap, 0, class, &slot, 1);
    gl_allow_stops();
    return slot;
}

static void *hand_out_small(struct gl_cached cached, unsigned class, size_t request)
{
    struct gl_bin *bin = &gl_local.cache->bins[class];
    void *block = gl_cached_hand_out(&gl_heap, cached);
    struct gl_slot slot;
    if (bin->countdown > 1)
        bin->countdown--;
    else if (bin->capacity && gl_heap_find(&gl_heap, (uintptr_t)block, &slot))
        bin->countdown = gl_hunt_on_allocate(slot, request, bin->countdown);
    return block;
}

static void *hand_out_large(struct gl_cached cached, size_t request, bool zeroed)
{
    struct gl_slot slot = {
        (struct gl_span *)((char *)cached.state - offsetof(struct gl_span, states)), 0};
    size_t size = slot.span->slot_size;
    if (size < ZEROED_BY_KERNEL)
        gl_erase(cached, size, zeroed);
    else if (!gl_cached_is_zeroed(cached) && (zeroed || size <= gl_heap.clear_limit))
        gl_zero_pages(gl_slot_range(slot));
    void *block = gl_cached_hand_out(&gl_heap, cached);
    gl_hunt_on_allocate(slot, request, 0);
    return block;
}

void *gl_allocate_slowly(size_t request, size_t alignment, bool zeroed)
{
    gl_host_init();
    unsigned class = alignment > GL_MIN_ALIGNMENT
                         ? gl_class_of_aligned(gl_heap.classes, request, alignment)
                         : gl_class_of(request);
    bool outermost;
    struct gl_cached slot = take(class, request, alignment, &outermost);
    /* No collection makes room for a request that is absurd. */
    if (!slot.block && outermost && request < GL_AREA_MAX && gl_collector_make_room(request))
        slot = take(class, request, alignment, &outermost);
    if (!slot.block && outermost && request < GL_AREA_MAX && gl_return_addresses())
        slot = take(class, request, alignment, &outermost);
    if (!slot.block) {
        errno = ENOMEM;
        return NULL;
    }
    if (outermost)
        gl_collector_pace(&gl_heap, request);
    if (class == GL_CLASS_LARGE)
        return hand_out_large(slot, request, zeroed);
    gl_erase(slot, gl_heap.classes[class].size, zeroed);
    return hand_out_small(slot, class, request);
}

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

void gl_refuse(void *block, const char *function)
{
    uintptr_t address = (uintptr_t)block;
    struct gl_slot slot;
    gl_host_init();
    if (was_reclaimed(address)) {
        gl_false_verdicts++;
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
    if (gl_bad_frees++ < MOST_COMPLAINTS)
        gl_log("%s(%p) ignored: %s", function, block,
               freed ? "double free, the block was freed before"
                     : "invalid pointer, not the start of a block from malloc");
}

/* Tells those who watch the block that the program is done with it, or is resizing it. */
static void announce(struct gl_slot slot, const char *deed)
{
    if (gl_slot_state(slot) & GL_SLOT_CONDEMNED)
        gl_audit_acquit(slot, deed);
    const struct gl_note *note = gl_slot_note(slot);
    if (!note)
        return;
    if (gl_defer_stops())
        gl_hunt_on_free(slot, *note);
    gl_allow_stops();
}

static void drop_note(struct gl_slot slot)
{
    if (gl_slot_note(slot) &&
        atomic_fetch_and(&slot.span->states[slot.index], (uint8_t)~GL_SLOT_NOTED) & GL_SLOT_NOTED)
        gl_heap_drop_note(&gl_heap, slot.span);
}

void gl_free_slowly(void *block)
{
    struct gl_slot slot;
    if (!gl_find_live(block, &slot)) {
        gl_refuse(block, "free");
        return;
    }
    gl_host_init();
    announce(slot, "freed");
    /* With no collector to take them later, freed blocks would pile up. */
    enum gl_free_mode mode =
        gl_heap.honours_free || gl_collector_retired() ? GL_FREE_NOW : gl_options.free;
    if (mode == GL_FREE_IGNORE && !gl_collector_halted())
        return;
    gl_defer_stops();
    drop_note(slot);
    if (mode != GL_FREE_NOW) {
        slot.span->states[slot.index] |= GL_SLOT_QUARANTINED;
    } else if (slot.span->class != GL_CLASS_LARGE) {
        gl_cache_give(&gl_heap, gl_thread_cache(), slot);
    } else if (atomic_exchange(slot.span->states, GL_SLOT_FREED) & GL_SLOT_ALLOCATED) {
        gl_heap_give_large(&gl_heap, slot.span);
    }
    gl_keep_reachable(block);
    gl_allow_stops();
}

bool gl_resize_slowly(struct gl_slot slot, size_t request)
{
    gl_host_init();
    size_t usable = gl_slot_usable_size(slot);
    bool large = slot.span->class == GL_CLASS_LARGE, outermost = false;
    bool resized = !large && request <= usable && request >= usable / 2;
    /* A quarantine covers the tail of a block too. */
    if (large && request >= GL_SMALL_LIMIT / 2 && (gl_heap.honours_free || request > usable)) {
        outermost = gl_defer_stops();
        resized = gl_heap_resize_large(&gl_heap, slot.span, request);
        gl_allow_stops();
    }
    if (!resized) {
        gl_audit_acquit(slot, "reallocated");
        return false;
    }
    bool noted = gl_slot_note(slot);
    announce(slot, "reallocated");
    if (noted || large)
        gl_hunt_on_allocate(slot, request, 0);
    if (outermost)
        gl_collector_pace(&gl_heap, gl_excess(request, usable));
    return true;
}
