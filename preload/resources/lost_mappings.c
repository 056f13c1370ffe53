/* To the collector every mapping is a root. This second marking takes those of the ledger for
 * blocks instead, and ends as soon as all are reached. A file may be a device, so what its mapping
 * holds is read only as far as the roots have it. */
#include "preload/resources/mappings.h"

#include "preload/host/host.h"
#include "scan/os/guard.h"
#include "scan/os/own.h"
#include "scan/os/pages.h"
#include "scan/os/permits.h"
#include "scan/report/graph.h"
#include "scan/runtime/root_ranges.h"

struct search {
    struct gl_made_mapping *all;
    size_t count;
    size_t *reached; /* positions, in the order that they were */
    size_t reached_count;
    struct gl_range part; /* being read */
};

static void read_part(void *context)
{
    struct search *search = context;
    struct gl_range bounds = {search->all[search->count - 1].range.start, search->all[0].range.end};
    for (uintptr_t at = search->part.start; at + 8 <= search->part.end; at += 8) {
        uintptr_t word = gl_load_word(at) & GL_ADDRESS_MASK;
        if (!gl_range_has(bounds, word))
            continue;
        size_t position = gl_made_mapping_below(word + 1);
        if (word < search->all[position].range.end && !search->all[position].reached) {
            search->all[position].reached = true;
            search->reached[search->reached_count++] = position;
        }
    }
}

/* A page of a file may lie beyond its end. */
static void scan(void *context, struct gl_range range)
{
    struct search *search = context;
    for (uintptr_t at = gl_align_up(range.start, 8);
         at < range.end && search->reached_count < search->count; at = search->part.end) {
        search->part = (struct gl_range){at, gl_min(gl_align_up(at + 1, GL_PAGE), range.end)};
        gl_guarded(0, read_part, search);
    }
}

static void scan_root(void *context, struct gl_range range)
{
    struct search *search = context;
    for (size_t i = gl_made_mapping_below(range.end);
         i < search->count && search->all[i].range.end > range.start; i++) {
        if (!search->all[i].anonymous)
            continue;
        scan(search, (struct gl_range){search->all[i].range.end, range.end});
        range.end = search->all[i].range.start;
    }
    scan(search, range);
}

static void scan_live_blocks(struct search *search)
{
    for (struct gl_blocks blocks = gl_blocks(&gl_heap);
         search->reached_count < search->count && gl_blocks_next(&blocks);) {
        if (gl_graph_mark(&gl_heap, blocks.slot) != GL_MARKED)
            continue;
        search->part = gl_slot_range(blocks.slot);
        if (blocks.slot.span->class == GL_CLASS_LARGE)
            gl_pages_each(search->part, GL_PAGES_ANONYMOUS, scan, search);
        else
            read_part(search);
    }
}

static void scan_reached(struct search *search)
{
    for (size_t i = 0; i < search->reached_count && search->reached_count < search->count; i++) {
        const struct gl_made_mapping *mapping = &search->all[search->reached[i]];
        /* Without mincore, reading shared memory would allocate it. */
        if (mapping->anonymous && (!mapping->shared || gl_permits_call(SYS_mincore)))
            gl_pages_each(mapping->range, mapping->shared ? GL_PAGES_CACHED : GL_PAGES_ANONYMOUS,
                          scan, search);
    }
}

bool gl_lost_mappings_write(struct gl_writer *writer)
{
    struct search search = {.all = gl_made_mappings()->items, .count = gl_made_mappings()->count};
    if (search.count == 0)
        return true;
    search.reached = gl_own_alloc(search.count * sizeof *search.reached);
    if (!search.reached)
        return false;
    gl_each_root_range(scan_root, &search);
    scan_live_blocks(&search);
    scan_reached(&search);
    struct gl_table sums = GL_RESOURCE_SUMS;
    for (const struct gl_made_mapping *one = search.all; one < search.all + search.count; one++)
        if (!one->reached && !gl_pages_are_unmapped(one->range) &&
            !gl_resource_count(&sums, GL_RESOURCE_MAPPING, one->stack, one->range))
            return false;
    gl_resource_sums_write(&sums, writer);
    return true;
}
