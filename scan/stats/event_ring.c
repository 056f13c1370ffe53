#include "scan/stats/event_ring.h"

#include "scan/os/own.h"

#include <string.h>

enum { WORD = sizeof(uint64_t) };

void gl_event_ring_create(struct gl_event_ring *ring, size_t capacity, size_t item_size)
{
    ring->slots = gl_own_alloc(capacity * (WORD + item_size));
    ring->capacity = ring->slots ? capacity : 0;
    ring->item_words = item_size / WORD;
}

void gl_event_ring_restart(struct gl_event_ring *ring)
{
    ring->first = gl_load_relaxed(&ring->pushed);
}

static _Atomic uint64_t *slot_of(const struct gl_event_ring *ring, uint64_t number)
{
    return ring->slots + number % ring->capacity * (1 + ring->item_words);
}

void gl_event_ring_push(struct gl_event_ring *ring, const void *item)
{
    if (ring->capacity == 0)
        return;
    uint64_t number = atomic_fetch_add(&ring->pushed, 1);
    _Atomic uint64_t *slot = slot_of(ring, number);
    gl_store_relaxed(slot, 0);
    atomic_thread_fence(memory_order_release); /* pairs with the fence in gl_event_ring_read */
    for (size_t i = 0; i < ring->item_words; i++) {
        uint64_t word = 0;
        memcpy(&word, (const char *)item + i * WORD, WORD);
        gl_store_relaxed(&slot[1 + i], word);
    }
    atomic_store_explicit(slot, number + 1, memory_order_release);
}

struct gl_range gl_event_ring_kept(const struct gl_event_ring *ring)
{
    uint64_t pushed = gl_load_relaxed(&ring->pushed);
    return (struct gl_range){gl_max(ring->first, gl_excess(pushed, ring->capacity)), pushed};
}

bool gl_event_ring_read(const struct gl_event_ring *ring, uint64_t number, void *item)
{
    const _Atomic uint64_t *slot = slot_of(ring, number);
    if (atomic_load_explicit(slot, memory_order_acquire) != number + 1)
        return false;
    for (size_t i = 0; i < ring->item_words; i++) {
        uint64_t word = gl_load_relaxed(&slot[1 + i]);
        memcpy((char *)item + i * WORD, &word, WORD);
    }
    atomic_thread_fence(memory_order_acquire);
    return gl_load_relaxed(slot) == number + 1;
}
