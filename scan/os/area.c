#include "scan/os/area.h"

#include "scan/os/hash.h"

#include <errno.h>
#include <sys/auxv.h>
#include <sys/mman.h>

#define BASE_ALIGNMENT ((size_t)1 << 30)
#define SHORTEST_SKIP (64 * GL_MIB)

_Atomic unsigned gl_further_tags;

uintptr_t gl_area_random_base(unsigned tag)
{
    /* Folding the kernel's 16 bytes to 9 bits gives away nothing of the guards made from them. */
    static _Atomic uint64_t draws;
    const unsigned char *seed = (const unsigned char *)getauxval(AT_RANDOM);
    uint64_t mixed = ++draws;
    for (size_t i = 0; i < 16; i++)
        mixed = gl_hash_mix(mixed ^ seed[i]);
    return (uintptr_t)tag << GL_TAG_SHIFT | (1 + (mixed >> 32) % 510) * BASE_ALIGNMENT;
}

long gl_area_map(uintptr_t start, size_t bytes)
{
    long result = gl_sys(SYS_mmap, start, bytes, PROT_READ | PROT_WRITE,
                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
    if (result < 0 || (uintptr_t)result == start)
        return result;
    gl_sys(SYS_munmap, result, bytes); /* before Linux 4.17 the flag is only a hint */
    return -EEXIST;
}

uintptr_t gl_area_extend(struct gl_area *area, size_t bytes, size_t most_bytes)
{
    size_t size = gl_load_relaxed(&area->size);
    unsigned holes = gl_load_relaxed(&area->hole_count);
    for (size_t skip = 0; bytes <= gl_excess(most_bytes, size + skip);
         skip = gl_max(2 * skip, SHORTEST_SKIP)) {
        uintptr_t start = area->base + size + skip;
        long result = gl_area_map(start, bytes);
        if (result == -EEXIST && holes < GL_AREA_HOLES)
            continue;
        if (result < 0)
            return 0;
        if (skip) {
            area->holes[holes] = (struct gl_range){start - skip, start};
            atomic_store(&area->hole_count, holes + 1);
        }
        atomic_store(&area->size, size + skip + bytes);
        return start;
    }
    return 0;
}

bool gl_area_cover(struct gl_area *area, size_t size)
{
    size_t mapped = gl_load_relaxed(&area->size);
    if (size <= mapped)
        return true;
    size = gl_align_up(size, 64 * GL_KIB);
    if (gl_area_map(area->base + mapped, size - mapped) < 0)
        return false;
    atomic_store(&area->size, size);
    return true;
}

struct gl_range gl_area_first_part(const struct gl_area *area, struct gl_range within)
{
    struct gl_range part = gl_range_clip(gl_area_range(area), within);
    unsigned holes = atomic_load(&area->hole_count);
    for (unsigned i = 0; i < holes; i++) {
        if (gl_range_has(area->holes[i], part.start))
            part.start = area->holes[i].end;
        else if (area->holes[i].start > part.start)
            part.end = gl_min(part.end, area->holes[i].start);
    }
    return part;
}
