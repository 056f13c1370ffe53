/* event_ring.h - a ring buffer that keeps the latest items and overwrites the oldest.
 *
 * Any thread or signal handler may push while another reads: each slot carries the number of the
 * item in it, which the reader checks before and after copying. A zeroed ring keeps nothing. */
#ifndef GL_EVENT_RING_H
#define GL_EVENT_RING_H

#include "scan/os/lock.h"

struct gl_event_ring {
    _Atomic uint64_t pushed;
    uint64_t first;          /* items before it were pushed before the restart */
    _Atomic uint64_t *slots; /* each is the item's number plus one, then its words */
    size_t capacity, item_words;
};

/* `item_size` is a multiple of 8. Without the memory, the ring keeps nothing. */
void gl_event_ring_create(struct gl_event_ring *ring, size_t capacity, size_t item_size);

/* Empties it without touching the slots. */
void gl_event_ring_restart(struct gl_event_ring *ring);

void gl_event_ring_push(struct gl_event_ring *ring, const void *item);

/* The numbers of the items that may still be there. */
struct gl_range gl_event_ring_kept(const struct gl_event_ring *ring);

/* Returns false if that item is overwritten or not yet complete. */
bool gl_event_ring_read(const struct gl_event_ring *ring, uint64_t number, void *item);

#endif
