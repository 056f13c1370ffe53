#include "preload/reporting/account.h"

#include "preload/host/host.h"
#include "scan/os/lines.h"
#include "scan/os/maps_line.h"
#include "scan/os/own.h"
#include "scan/os/pages.h"
#include "scan/os/proc.h"
#include "scan/report/graph.h"
#include "scan/runtime/scheduler.h"

#define LARGEST_GUARD (64 * GL_KIB)

struct reading {
    struct gl_raw_account *account;
    enum gl_part part;   /* of the mapping whose lines these are */
    uintptr_t guard_end; /* of the one before, if that looks like a stack's guard */
};

static bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static bool is_gleaners(uintptr_t address)
{
    return gl_area_has(gl_own_area(), address) || gl_area_has(&gl_heap.chunks.table, address) ||
           gl_area_has(&gl_heap.chunks.groups, address) ||
           gl_range_has(gl_scheduler_setup()->own_data, address);
}

static bool is_shared_memory(const struct gl_maps_line *mapping)
{
    static const char *const names[] = {"/dev/zero", "/dev/shm/", "/SYSV",
                                        "/memfd:", "[anon_shmem"};
    for (size_t i = 0; mapping->shared && i < GL_COUNT(names); i++)
        if (starts_with(mapping->name, names[i]))
            return true;
    return false;
}

static enum gl_part part_of(const struct gl_maps_line *mapping, uintptr_t guard_end)
{
    if (gl_area_has(&gl_heap.chunks.space, mapping->range.start))
        return mapping->inode ? GL_PART_PARKED : GL_PART_FREE;
    if (is_gleaners(mapping->range.start))
        return GL_PART_GLEANER;
    if (is_shared_memory(mapping))
        return GL_PART_SHARED;
    if (mapping->inode)
        return GL_PART_FILES;
    bool is_stack = mapping->range.start == guard_end || starts_with(mapping->name, "[stack") ||
                    starts_with(mapping->name, "[anon: glibc: pthread stack");
    return is_stack ? GL_PART_STACKS : GL_PART_ANONYMOUS;
}

static void add_kib(const char *line, const char *key, uint64_t *sum)
{
    uint64_t kib = 0;
    if (starts_with(line, key) && gl_line_field(line, key, 10, &kib))
        *sum += kib * GL_KIB;
}

static void read_line(void *context, const char *line)
{
    struct reading *reading = context;
    struct gl_maps_line mapping;
    if (*line >= 'A' && *line <= 'Z') {
        add_kib(line, "Rss:", &reading->account->parts[reading->part]);
        add_kib(line, "Pss:", &reading->account->proportional);
        add_kib(line, "Swap:", &reading->account->swapped);
    } else if (gl_maps_line_parse(line, &mapping)) {
        reading->part = part_of(&mapping, reading->guard_end);
        bool is_guard = !mapping.readable && !mapping.inode &&
                        mapping.range.end - mapping.range.start <= LARGEST_GUARD;
        reading->guard_end = is_guard ? mapping.range.end : 0;
    }
}

bool gl_account_read(struct gl_raw_account *account)
{
    *account = (struct gl_raw_account){.stored = gl_heap.parked_bytes};
    return gl_each_line_of(gl_proc_fd(GL_PROC_SMAPS), read_line,
                           &(struct reading){.account = account}) > 0;
}

static void add_present_blocks(void *context, struct gl_range pages)
{
    uint64_t *parts = context;
    struct gl_range rest = pages;
    for (struct gl_slot slot = {0}; (slot.span = gl_heap_next_span(&gl_heap, &rest));) {
        if (gl_chunks_any(&gl_heap.chunks, GL_CHUNKS_EVICTED, gl_span_range(slot.span)))
            continue;
        slot.index = gl_excess(pages.start, slot.span->base) / slot.span->slot_size;
        for (size_t count = gl_heap_slot_count(&gl_heap, slot.span); slot.index < count;
             slot.index++) {
            struct gl_range present = gl_range_clip(gl_slot_range(slot), pages);
            uint8_t state = gl_slot_state(slot);
            if (present.start >= present.end)
                break;
            if (!gl_state_is_live(state) && !gl_state_is_parked(state))
                continue;
            bool live = gl_state_is_live(state) && gl_graph_mark(&gl_heap, slot) == GL_MARKED;
            parts[live ? GL_PART_LIVE : GL_PART_LEAKED] += present.end - present.start;
        }
    }
}

void gl_account_add_blocks(struct gl_raw_account *account)
{
    uint64_t found[GL_PARTS] = {0}, *parts = account->parts;
    gl_pages_each_known_present(gl_chunks_range(&gl_heap.chunks), add_present_blocks, found);
    /* The program ran on between the two looks, and a page that was only read takes no memory. */
    parts[GL_PART_LEAKED] = gl_min(found[GL_PART_LEAKED], parts[GL_PART_FREE]);
    parts[GL_PART_FREE] -= parts[GL_PART_LEAKED];
    parts[GL_PART_LIVE] = gl_min(found[GL_PART_LIVE], parts[GL_PART_FREE]);
    parts[GL_PART_FREE] -= parts[GL_PART_LIVE];
}
