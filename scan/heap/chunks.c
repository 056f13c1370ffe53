#include "scan/heap/chunks.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>

#define GROUP_BYTES (64 * GL_CHUNK)
#define HUGE_CHUNKS (GL_HUGE_PAGE / GL_CHUNK)
/* A huge page may leave 2 MiB unused, which only a heap of this size can spare. */
#define HUGE_HEAP_CHUNKS (8 * GL_MIB / GL_CHUNK)
/* A freed block of this size goes back to the kernel at once, as under glibc. */
#define RELEASE_AT_ONCE (32 * GL_MIB)
#define SPARE_CHUNKS (2 * GL_MIB / GL_CHUNK)
/* No signal reaches a thread while the kernel drops pages for it, so each call gets this much. */
#define PIECE_CHUNKS HUGE_CHUNKS
#define NOT_FOUND SIZE_MAX

enum { WANT_RESIDENT = 1, AVOID_BLACKLISTED = 2, WANT_MAPPED = 4 };
enum { SHORTEST_UNMAPPED_RUN = 8 };

static struct gl_chunk_group *groups(const struct gl_chunks *chunks)
{
    return (struct gl_chunk_group *)chunks->groups.base;
}

static size_t group_count(const struct gl_chunks *chunks)
{
    return chunks->extent / GROUP_BYTES;
}

static size_t index_of(const struct gl_chunks *chunks, uintptr_t address)
{
    return (address - chunks->space.base) >> GL_CHUNK_SHIFT;
}

static uintptr_t address_of(const struct gl_chunks *chunks, size_t index)
{
    return chunks->space.base + (index << GL_CHUNK_SHIFT);
}

/* The bits of chunks [first, end) that fall into first's group. */
static uint64_t group_bits(size_t first, size_t end)
{
    size_t count = gl_min(end - first, 64 - first % 64);
    return (count == 64 ? UINT64_MAX : (UINT64_C(1) << count) - 1) << first % 64;
}

static uint64_t lowest_run(uint64_t bits)
{
    return bits & ~(bits + (bits & -bits));
}

static struct gl_range range_of_run(const struct gl_chunks *chunks, size_t group, uint64_t run)
{
    return gl_range_at(address_of(chunks, group * 64 + (size_t)__builtin_ctzl(run)),
                       (size_t)__builtin_popcountl(run) << GL_CHUNK_SHIFT);
}

#define FOR_GROUPS(at, first, count) \
    for (size_t at = (first); (at) < (first) + (count); (at) = ((at) | 63) + 1)

void gl_chunks_init(struct gl_chunks *chunks)
{
    uintptr_t tables = gl_area_random_base(GL_TABLE_TAG);
    chunks->space.base = gl_area_random_base(GL_HEAP_TAG);
    chunks->table.base = tables;
    chunks->groups.base = tables + GL_HEAP_MAX / GL_CHUNK * sizeof(gl_chunk_entry);
}

static void mark_free(struct gl_chunks *chunks, size_t first, size_t count, bool resident,
                      bool needs_zero)
{
    GL_CHECK_LOCKED(&chunks->lock);
    FOR_GROUPS(at, first, count)
    {
        struct gl_chunk_group *group = &groups(chunks)[at / 64];
        uint64_t bits = group_bits(at, first + count);
        group->free |= bits;
        group->resident |= resident ? bits : 0;
        group->needs_zero |= needs_zero ? bits : 0;
    }
    chunks->first_free_group = gl_min(chunks->first_free_group, first / 64);
    if (resident) {
        chunks->first_resident_group = gl_min(chunks->first_resident_group, first / 64);
        gl_store_relaxed(&chunks->resident_free_count,
                         gl_load_relaxed(&chunks->resident_free_count) + count);
    }
}

static void want_back(struct gl_chunks *chunks, struct gl_chunk_group *group, uint64_t bits)
{
    if (!(group->unwanted & bits))
        return;
    chunks->unwanted_count -= (size_t)__builtin_popcountl(group->unwanted & bits);
    group->unwanted &= ~bits;
}

static void mark_unwanted(struct gl_chunks *chunks, size_t group, uint64_t bits)
{
    GL_CHECK_LOCKED(&chunks->lock);
    chunks->unwanted_count += (size_t)__builtin_popcountl(bits & ~groups(chunks)[group].unwanted);
    groups(chunks)[group].unwanted |= bits;
    chunks->first_unwanted_group = gl_min(chunks->first_unwanted_group, group);
}

static bool cover(struct gl_chunks *chunks, size_t extent)
{
    return gl_area_cover(&chunks->table, extent / GL_CHUNK * sizeof(gl_chunk_entry)) &&
           gl_area_cover(&chunks->groups, extent / GROUP_BYTES * sizeof(struct gl_chunk_group));
}

/* Huge pages are placed one by one. */
static void keep_sparse(const struct gl_chunks *chunks, uintptr_t start, size_t bytes)
{
    if (!chunks->huge.forbidden)
        gl_sys(SYS_madvise, start, bytes, MADV_NOHUGEPAGE);
}

static bool grow(struct gl_chunks *chunks, size_t bytes)
{
    bytes = gl_align_up(bytes, GROUP_BYTES);
    /* Space that an earlier attempt mapped, but found no tables for, is used first. */
    if (chunks->extent == chunks->space.size) {
        /* In long strides, since each may stay a mapping of its own under userfaultfd. */
        size_t stride =
            gl_align_down(gl_load_relaxed(&chunks->taken_count) * GL_CHUNK / 8, GROUP_BYTES);
        uintptr_t start = stride > bytes ? gl_area_extend(&chunks->space, stride, GL_HEAP_MAX) : 0;
        if (start)
            bytes = stride;
        else
            start = gl_area_extend(&chunks->space, bytes, GL_HEAP_MAX);
        if (!start)
            return false;
        keep_sparse(chunks, start, bytes);
    }
    if (!cover(chunks, chunks->space.size))
        return false;
    struct gl_range added = gl_area_first_part(
        &chunks->space, (struct gl_range){gl_chunks_range(chunks).end, UINTPTR_MAX});
    /* The first chunk stays unused, so that an address just before a block is in the range. */
    size_t first = gl_max(index_of(chunks, added.start), 1);
    mark_free(chunks, first, index_of(chunks, added.end) - first, false, false);
    gl_further_tags = (unsigned)((added.end - 1) >> GL_TAG_SHIFT) - GL_HEAP_TAG;
    chunks->extent = chunks->space.size;
    return true;
}

/* First fit, in address order. */
static size_t find(struct gl_chunks *chunks, size_t count, size_t alignment, unsigned wishes)
{
    const struct gl_chunk_group *all = groups(chunks);
    bool resident = wishes & WANT_RESIDENT;
    size_t *lowest = resident ? &chunks->first_resident_group : &chunks->first_free_group;
    size_t end = group_count(chunks), run_start = 0, run_end = 0;
    size_t base = chunks->space.base >> GL_CHUNK_SHIFT;
    for (size_t group = *lowest; group < end; group++) {
        uint64_t bits = resident ? all[group].resident : all[group].free;
        if (!bits && group == *lowest)
            ++*lowest;
        if (wishes & AVOID_BLACKLISTED)
            bits &= ~all[group].blacklisted;
        if (wishes & WANT_MAPPED)
            bits &= ~all[group].unmapped;
        while (bits) {
            uint64_t carried = bits + (bits & -bits);
            size_t first = group * 64 + (size_t)__builtin_ctzl(bits);
            if (first != run_end)
                run_start = gl_align_up(base + first, alignment) - base;
            run_end = group * 64 + (carried ? (size_t)__builtin_ctzl(carried) : 64);
            if (run_start + count <= run_end)
                return run_start;
            bits &= carried;
        }
    }
    return NOT_FOUND;
}

/* Returns how many of the chunks were resident. */
static size_t claim(struct gl_chunks *chunks, size_t first, size_t count, bool *zeroed)
{
    GL_CHECK_LOCKED(&chunks->lock);
    size_t resident = 0;
    *zeroed = true;
    FOR_GROUPS(at, first, count)
    {
        struct gl_chunk_group *group = &groups(chunks)[at / 64];
        uint64_t bits = group_bits(at, first + count);
        resident += (size_t)__builtin_popcountl(group->resident & bits);
        *zeroed &= !(group->needs_zero & bits);
        group->free &= ~bits;
        group->resident &= ~bits;
        group->needs_zero &= ~bits;
        group->idle &= ~bits;
        group->reclaimed &= ~bits;
        want_back(chunks, group, bits);
    }
    gl_store_relaxed(&chunks->resident_free_count,
                     gl_load_relaxed(&chunks->resident_free_count) - resident);
    gl_store_relaxed(&chunks->taken_count, gl_load_relaxed(&chunks->taken_count) + count);
    gl_store_relaxed(&chunks->peak_count, gl_max(gl_load_relaxed(&chunks->peak_count),
                                                 gl_load_relaxed(&chunks->taken_count)));
    return resident;
}

static bool all_free(const struct gl_chunks *chunks, size_t first, size_t count, bool fresh)
{
    if (first + count > group_count(chunks) * 64)
        return false;
    FOR_GROUPS(at, first, count)
    {
        const struct gl_chunk_group *group = &groups(chunks)[at / 64];
        uint64_t unfit = ~group->free | (fresh ? group->resident | group->unmapped : 0);
        if (group_bits(at, first + count) & unfit)
            return false;
    }
    return true;
}

bool gl_drop_pages(struct gl_range pages)
{
    return gl_sys(SYS_madvise, pages.start, pages.end - pages.start, MADV_DONTNEED) == 0;
}

void gl_zero_pages(struct gl_range pages)
{
    for (struct gl_range piece = pages; piece.start < pages.end; piece.start = piece.end) {
        piece.end = gl_min(gl_align_up(piece.start + 1, PIECE_CHUNKS * GL_CHUNK), pages.end);
        if (!gl_drop_pages(piece))
            memset((void *)piece.start, 0, piece.end - piece.start);
    }
}

bool gl_chunks_restore(const struct gl_chunks *chunks, struct gl_range pages, uint8_t span_flags)
{
    const int protection = PROT_READ | PROT_WRITE;
    size_t bytes = pages.end - pages.start;
    if (!(span_flags & GL_SPAN_REMAPPED))
        return !(span_flags & GL_SPAN_PROTECTED) ||
               gl_sys(SYS_mprotect, pages.start, bytes, protection) == 0;
    if (gl_sys(SYS_mmap, pages.start, bytes, protection, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED,
               -1, 0) < 0)
        return false;
    keep_sparse(chunks, pages.start, bytes);
    return true;
}

/* Under the lock, for free chunks whose pages are gone. */
static void mark_absent(struct gl_chunks *chunks, struct gl_chunk_group *group, uint64_t bits)
{
    GL_CHECK_LOCKED(&chunks->lock);
    chunks->resident_free_count -= (size_t)__builtin_popcountl(group->resident & bits);
    group->resident &= ~bits;
    group->needs_zero &= ~bits;
    group->idle &= ~bits;
    want_back(chunks, group, bits);
}

/* The lock is held across the call, so that a fork never finds chunks that belong to nobody. */
size_t gl_chunks_shed(struct gl_chunks *chunks)
{
    const uint64_t first_piece = (UINT64_C(1) << PIECE_CHUNKS) - 1;
    size_t bytes = 0;
    gl_lock(&chunks->lock, GL_RANK_CHUNKS);
    size_t *index = &chunks->first_unwanted_group;
    while (chunks->unwanted_count && *index < group_count(chunks) &&
           !groups(chunks)[*index].unwanted)
        ++*index;
    if (*index == group_count(chunks)) {
        chunks->unwanted_count = 0; /* as it may not be in the child of a bare fork */
    } else if (chunks->unwanted_count) {
        struct gl_chunk_group *group = &groups(chunks)[*index];
        uint64_t run = lowest_run(group->unwanted);
        run &= run & first_piece ? first_piece : UINT64_MAX;
        struct gl_range pages = range_of_run(chunks, *index, run);
        if (gl_drop_pages(pages)) {
            mark_absent(chunks, group, run);
            bytes = pages.end - pages.start;
        }
        want_back(chunks, group, run);
    }
    gl_unlock_fairly(&chunks->lock);
    return bytes;
}

size_t gl_chunks_shed_all(struct gl_chunks *chunks)
{
    size_t bytes = 0;
    for (size_t most = chunks->unwanted_count; most && chunks->unwanted_count; most--)
        bytes += gl_chunks_shed(chunks);
    return bytes;
}

/* Makes at least `count` more chunks unwanted, as far as there are any, from the top. The lock is
 * held for one group at a time. Returns how many. */
static size_t disown(struct gl_chunks *chunks, size_t count, bool only_idle)
{
    size_t disowned = 0;
    for (size_t index = group_count(chunks); index-- > 0 && disowned < count;) {
        struct gl_chunk_group *group = &groups(chunks)[index];
        if (!__atomic_load_n(&group->resident, __ATOMIC_RELAXED))
            continue;
        gl_lock(&chunks->lock, GL_RANK_CHUNKS);
        for (uint64_t bits = (only_idle ? group->idle : group->resident) & ~group->unwanted, run;
             disowned < count && (run = lowest_run(bits)); bits &= ~run) {
            mark_unwanted(chunks, index, run);
            disowned += (size_t)__builtin_popcountl(run);
        }
        if (only_idle)
            group->idle = group->resident;
        gl_unlock(&chunks->lock);
    }
    return disowned;
}

static size_t wanted_free_count(const struct gl_chunks *chunks)
{
    return gl_excess(gl_load_relaxed(&chunks->resident_free_count),
                     gl_load_relaxed(&chunks->unwanted_count));
}

void gl_chunks_disown(struct gl_chunks *chunks, size_t keep_bytes)
{
    gl_store_relaxed(&chunks->peak_count, 0);
    gl_store_relaxed(&chunks->displaced_count, 0);
    disown(chunks, gl_excess(wanted_free_count(chunks), keep_bytes / GL_CHUNK), false);
}

size_t gl_chunks_release(struct gl_chunks *chunks, size_t keep_bytes)
{
    gl_chunks_disown(chunks, keep_bytes);
    return gl_chunks_shed_all(chunks);
}

size_t gl_chunks_age(struct gl_chunks *chunks)
{
    gl_store_relaxed(&chunks->peak_count, 0);
    gl_store_relaxed(&chunks->displaced_count, gl_load_relaxed(&chunks->displaced_count) / 4 * 3);
    disown(chunks, chunks->resident_free_count ? SIZE_MAX : 0, true);
    return gl_chunks_shed_all(chunks);
}

size_t gl_chunks_unmap(struct gl_chunks *chunks)
{
    GL_CHECK_LOCKED(&chunks->lock);
    size_t bytes = 0;
    for (size_t index = 0; index < group_count(chunks); index++) {
        struct gl_chunk_group *group = &groups(chunks)[index];
        for (uint64_t bits = group->free & ~group->unmapped, run; (run = lowest_run(bits));
             bits &= ~run) {
            struct gl_range range = range_of_run(chunks, index, run);
            if (__builtin_popcountl(run) < SHORTEST_UNMAPPED_RUN ||
                gl_sys(SYS_munmap, range.start, range.end - range.start) < 0)
                continue;
            mark_absent(chunks, group, run);
            group->unmapped |= run;
            chunks->has_unmapped = true;
            bytes += range.end - range.start;
        }
    }
    return bytes;
}

static bool is_unmapped(const struct gl_chunks *chunks, uintptr_t address)
{
    size_t index = index_of(chunks, address);
    return index / 64 < group_count(chunks) &&
           __atomic_load_n(&groups(chunks)[index / 64].unmapped, __ATOMIC_RELAXED) >> index % 64 &
               1;
}

struct gl_range gl_chunks_first_part(const struct gl_chunks *chunks, struct gl_range within)
{
    struct gl_range part;
    while (part = gl_area_first_part(&chunks->space, within),
           part.start < part.end && is_unmapped(chunks, part.start))
        within.start = gl_align_up(part.start + 1, GL_CHUNK);
    for (uintptr_t at = gl_align_up(part.start + 1, GL_CHUNK);
         chunks->has_unmapped && at < part.end; at += GL_CHUNK)
        if (is_unmapped(chunks, at))
            part.end = at;
    return part;
}

static bool map_again(struct gl_chunks *chunks, size_t first, size_t count)
{
    FOR_GROUPS(at, first, count)
    {
        struct gl_chunk_group *group = &groups(chunks)[at / 64];
        for (uint64_t run; (run = lowest_run(group->unmapped & group_bits(at, first + count)));) {
            struct gl_range range = range_of_run(chunks, at / 64, run);
            long result = gl_area_map(range.start, range.end - range.start);
            if (result == -EEXIST) /* the program has taken them for good */
                group->free &= ~run;
            if (result < 0)
                return false;
            keep_sparse(chunks, range.start, range.end - range.start);
            group->unmapped &= ~run;
        }
    }
    return true;
}

static size_t find_or_grow(struct gl_chunks *chunks, size_t count, size_t alignment,
                           unsigned wishes)
{
    size_t first = NOT_FOUND;
    if (gl_load_relaxed(&chunks->resident_free_count) >= count)
        first = find(chunks, count, alignment, wishes | WANT_RESIDENT);
    if (first == NOT_FOUND)
        first = find(chunks, count, alignment, wishes);
    while (first == NOT_FOUND && grow(chunks, (count + alignment) << GL_CHUNK_SHIFT))
        first = find(chunks, count, alignment, wishes);
    return first == NOT_FOUND ? find(chunks, count, alignment, wishes & WANT_MAPPED) : first;
}

static size_t find_mapped(struct gl_chunks *chunks, size_t count, size_t alignment, unsigned wishes)
{
    size_t first = find_or_grow(chunks, count, alignment, wishes);
    if (first == NOT_FOUND || map_again(chunks, first, count))
        return first;
    return find_or_grow(chunks, count, alignment, wishes | WANT_MAPPED);
}

size_t gl_chunks_spare(const struct gl_chunks *chunks)
{
    return SPARE_CHUNKS + gl_load_relaxed(&chunks->taken_count) / 32;
}

/* Called when `absent` chunks are about to be touched: gives up as much free memory in runs that
 * were too short to use, so that the peak follows what is in use. Below the peak there is no need.
 * A heap that has displaced more than its own size in this way is not growing but churning, and
 * would fault the same pages in for ever. It may keep up to half as much again. */
static void make_room(struct gl_chunks *chunks, size_t absent)
{
    size_t peak = gl_load_relaxed(&chunks->peak_count);
    size_t displaced = gl_load_relaxed(&chunks->displaced_count);
    size_t room = gl_excess(peak, gl_load_relaxed(&chunks->taken_count)) +
                  gl_min(gl_excess(displaced, peak), peak / 2);
    size_t surplus = gl_excess(wanted_free_count(chunks), room + gl_chunks_spare(chunks));
    if (absent && surplus)
        chunks->displaced_count += disown(chunks, gl_min(absent, surplus), false);
}

struct gl_chunk_run gl_chunks_take(struct gl_chunks *chunks, size_t count, size_t alignment,
                                   enum gl_run_use use)
{
    struct gl_chunk_run run = {0};
    gl_lock(&chunks->lock, GL_RANK_CHUNKS);
    size_t first = find_mapped(chunks, count, gl_max(alignment >> GL_CHUNK_SHIFT, 1),
                               use == GL_RUN_BLOCK ? AVOID_BLACKLISTED : 0);
    if (first == NOT_FOUND) {
        gl_unlock(&chunks->lock);
        return run;
    }
    size_t huge = gl_align_up(first, HUGE_CHUNKS);
    bool use_huge = use == GL_RUN_SLOTS && huge < first + count &&
                    gl_load_relaxed(&chunks->taken_count) >= HUGE_HEAP_CHUNKS &&
                    all_free(chunks, huge, HUGE_CHUNKS, true) && gl_huge_is_welcome(&chunks->huge);
    if (use_huge)
        mark_free(chunks, huge, HUGE_CHUNKS, true, false);
    size_t absent = count - claim(chunks, first, count, &run.zeroed);
    gl_unlock(&chunks->lock);

    if (use_huge)
        gl_huge_place(&chunks->huge, address_of(chunks, huge));
    else
        make_room(chunks, absent);
    while (use != GL_RUN_BLOCK && absent-- && gl_load_relaxed(&chunks->unwanted_count))
        gl_chunks_shed(chunks);
    run.start = address_of(chunks, first);
    return run;
}

struct gl_chunk_run gl_chunks_take_at(struct gl_chunks *chunks, uintptr_t start, size_t count)
{
    struct gl_chunk_run run = {0};
    size_t first = index_of(chunks, start), absent = 0;
    gl_lock(&chunks->lock, GL_RANK_CHUNKS);
    size_t mapped = group_count(chunks) * 64;
    if (first + count > mapped && all_free(chunks, first, mapped - first, false))
        grow(chunks, (first + count - mapped) << GL_CHUNK_SHIFT);
    if (all_free(chunks, first, count, false) && map_again(chunks, first, count)) {
        absent = count - claim(chunks, first, count, &run.zeroed);
        run.start = start;
    }
    gl_unlock(&chunks->lock);
    make_room(chunks, absent);
    return run;
}

void gl_chunks_give(struct gl_chunks *chunks, struct gl_range range, bool reclaimed)
{
    size_t first = index_of(chunks, range.start), bytes = range.end - range.start;
    size_t count = bytes >> GL_CHUNK_SHIFT;
    gl_lock(&chunks->lock, GL_RANK_CHUNKS);
    mark_free(chunks, first, count, true, true);
    FOR_GROUPS(at, first, bytes >= RELEASE_AT_ONCE ? count : 0)
    {
        mark_unwanted(chunks, at / 64, group_bits(at, first + count));
    }
    FOR_GROUPS(at, first, reclaimed ? count : 0)
    {
        groups(chunks)[at / 64].reclaimed |= group_bits(at, first + count);
    }
    gl_store_relaxed(&chunks->taken_count, gl_load_relaxed(&chunks->taken_count) - count);
    gl_unlock(&chunks->lock);
}

void gl_chunks_note_eviction(struct gl_chunks *chunks, struct gl_range range, bool evicted)
{
    size_t count = (range.end - range.start) >> GL_CHUNK_SHIFT;
    gl_lock(&chunks->lock, GL_RANK_CHUNKS);
    gl_chunks_include(chunks, GL_CHUNKS_EVICTED, range, evicted);
    gl_store_relaxed(&chunks->taken_count,
                     gl_load_relaxed(&chunks->taken_count) + (evicted ? -count : count));
    gl_unlock(&chunks->lock);
}

bool gl_chunks_was_reclaimed(struct gl_chunks *chunks, uintptr_t address)
{
    if (!gl_range_has(gl_chunks_range(chunks), address))
        return false;
    size_t index = index_of(chunks, address);
    gl_lock(&chunks->lock, GL_RANK_CHUNKS);
    bool reclaimed = groups(chunks)[index / 64].reclaimed >> index % 64 & 1;
    gl_unlock(&chunks->lock);
    return reclaimed;
}

void gl_chunks_blacklist(const struct gl_chunks *chunks, uintptr_t address)
{
    if (!gl_range_has(gl_chunks_range(chunks), address))
        return;
    size_t index = index_of(chunks, address);
    _Atomic uint64_t *seen = &groups(chunks)[index / 64].blacklisted_next;
    if (!(gl_load_relaxed(seen) >> index % 64 & 1))
        *seen |= UINT64_C(1) << index % 64;
}

void gl_chunks_renew_blacklist(struct gl_chunks *chunks)
{
    gl_lock(&chunks->lock, GL_RANK_CHUNKS);
    for (struct gl_chunk_group *group = groups(chunks), *end = group + group_count(chunks);
         group < end; group++)
        group->blacklisted = gl_load_relaxed(&group->blacklisted_next)
                                 ? atomic_exchange(&group->blacklisted_next, 0)
                                 : 0;
    gl_unlock(&chunks->lock);
}
