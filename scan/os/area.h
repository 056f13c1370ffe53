/* area.h - address ranges that are mapped on demand, never reserved, and never shrink.
 *
 * Reserving would count against RLIMIT_AS. The price is that the program may map something in the
 * way; an area that may have holes then grows round it.
 *
 * Locking  The owner serialises growth. Readers need no lock: `size` is published last. */
#ifndef GL_AREA_H
#define GL_AREA_H

#include "scan/os/lock.h"

/* Bits 40-47 of an address. The heap's is a control character, so rare in text as well as in
 * numbers. Only a heap of more than half a TiB, most of it parked, goes on into the next tags. */
enum { GL_OWN_TAG = 0x1b, GL_TABLE_TAG = 0x1c, GL_HEAP_TAG = 0x1d, GL_TAG_SHIFT = 40 };
enum { GL_AREA_HOLES = 32 };
#define GL_AREA_MAX ((size_t)1 << 39)
#define GL_HEAP_MAX ((size_t)1 << 45)

/* How many tags after GL_HEAP_TAG the heap has reached. Raised before they are handed out. */
extern _Atomic unsigned gl_further_tags;

GL_INLINE bool gl_is_heap_tag(uint64_t tag)
{
    return tag - GL_HEAP_TAG <= gl_load_relaxed(&gl_further_tags);
}

struct gl_area {
    uintptr_t base;
    _Atomic size_t size; /* holes included */
    _Atomic unsigned hole_count;
    struct gl_range holes[GL_AREA_HOLES]; /* ascending */
};

/* A random, GiB-aligned base whose next GL_AREA_MAX bytes all carry `tag`. */
uintptr_t gl_area_random_base(unsigned tag);

/* Maps at exactly `start`. Returns that, or -errno: -EEXIST if something is in the way. */
long gl_area_map(uintptr_t start, size_t bytes);

/* Maps `bytes` more, beyond a new hole if need be. Returns their start; or 0, as when the area
 * would pass `most_bytes`. */
uintptr_t gl_area_extend(struct gl_area *area, size_t bytes, size_t most_bytes);

/* Maps up to `size`, without holes: for tables. */
bool gl_area_cover(struct gl_area *area, size_t size);

static inline struct gl_range gl_area_range(const struct gl_area *area)
{
    return (struct gl_range){area->base, area->base + atomic_load(&area->size)};
}

/* Takes the first stretch that the area has mapped inside `within`; empty if there is none. */
struct gl_range gl_area_first_part(const struct gl_area *area, struct gl_range within);

static inline bool gl_area_has(const struct gl_area *area, uintptr_t address)
{
    struct gl_range part = gl_area_first_part(area, (struct gl_range){address, address + 1});
    return part.start < part.end;
}

#endif
