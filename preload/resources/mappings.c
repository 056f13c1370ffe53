#include "preload/resources/mappings.h"

#include "preload/stacks/sampler.h"
#include "scan/os/own.h"
#include "scan/threads/safepoint.h"

#include <sys/mman.h>

enum { MOST_MAPPINGS = 1 << 20 };

static struct gl_vector ledger;

const struct gl_vector *gl_made_mappings(void)
{
    return &ledger;
}

static struct gl_made_mapping *entry_at(size_t position)
{
    return (struct gl_made_mapping *)ledger.items + position;
}

size_t gl_made_mapping_below(uintptr_t address)
{
    size_t low = 0, high = ledger.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (entry_at(middle)->range.start < address)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

static void insert(struct gl_made_mapping entry)
{
    size_t position = gl_made_mapping_below(entry.range.start);
    if (ledger.count == MOST_MAPPINGS || !gl_vector_push(&ledger, sizeof entry))
        return;
    memmove(entry_at(position + 1), entry_at(position),
            (ledger.count - 1 - position) * sizeof entry);
    *entry_at(position) = entry;
}

/* Returns the lowest entry that overlapped `range`, or a zeroed one. */
static struct gl_made_mapping cut_out(struct gl_range range)
{
    size_t first = gl_made_mapping_below(range.end), end = first;
    while (end < ledger.count && entry_at(end)->range.end > range.start)
        end++;
    if (first == end)
        return (struct gl_made_mapping){0};
    struct gl_made_mapping above = *entry_at(first), below = *entry_at(end - 1);
    memmove(entry_at(first), entry_at(end), (ledger.count - end) * sizeof above);
    ledger.count -= end - first;
    above.range.start = range.end;
    below.range.end = range.start;
    if (above.range.start < above.range.end)
        insert(above);
    if (below.range.start < below.range.end)
        insert(below);
    return below;
}

static struct gl_range pages_at(long start, long size)
{
    return gl_range_pages(gl_range_at((uintptr_t)start, (size_t)size));
}

/* Beforehand, since afterwards the addresses may be another thread's. */
void gl_mappings_before(long number, const long args[6])
{
    struct gl_range range = pages_at(args[0], args[1]);
    if (number != SYS_munmap || range.start >= range.end || !gl_tracking_begin())
        return;
    gl_stacks_lock();
    cut_out(range);
    gl_stacks_unlock();
    gl_allow_stops();
}

/* The program knows a fixed address without keeping it, and code is reached by relative jumps. */
static bool needs_a_pointer(const long args[6])
{
    return !(args[3] & (MAP_FIXED | MAP_FIXED_NOREPLACE)) && !(args[2] & PROT_EXEC);
}

void gl_mappings_after(long number, const long args[6], long result)
{
    bool moves = number == SYS_mremap;
    if (result < 0 || !(moves || (number == SYS_mmap && needs_a_pointer(args))) ||
        !gl_tracking_begin())
        return;
    struct gl_made_mapping made = {.stack = moves ? GL_NO_STACK : gl_sampler_stack_here(),
                                   .anonymous = args[3] & MAP_ANONYMOUS,
                                   .shared = args[3] & MAP_SHARED};
    gl_stacks_lock();
    if (moves && args[1])
        made = cut_out(pages_at(args[0], args[1]));
    made.range = pages_at(result, args[moves ? 2 : 1]);
    cut_out(made.range); /* what was unmapped unseen */
    if (made.stack != GL_NO_STACK)
        insert(made);
    gl_stacks_unlock();
    gl_allow_stops();
    gl_walk_wipe_vector_registers(); /* copies of ranges would keep the last mappings */
}
