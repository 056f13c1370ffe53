#include "tools/outside/gleaner_heap.h"

#include "scan/heap/heap.h"
#include "scan/threads/threads.h"
#include "tools/io/terminal.h"
#include "tools/launch/launch.h"
#include "tools/outside/thread_stacks.h"
#include "tools/symbols/locate.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct reader {
    struct heap_layout *layout;
    struct target *target;
    struct problem *problem;
    struct gl_heap heap;
    struct gl_class classes[GL_CLASS_COUNT];
    uintptr_t heap_at, stacks_at;
    uint32_t stack_count;
    uint32_t *own_stack_ids; /* by the core's ids */
    uintptr_t read_until;
    size_t slot_budget;
    bool failed;
};

static bool is_of_this_build(const struct loaded_module *library, struct problem *problem)
{
    char *path = launch_find_library();
    if (path == NULL)
        return complain(problem, "the process ran under gleaner, and this command lacks its own "
                                 "libgleaner.so, to tell whether that is the same build");
    int fd = locate_at(path, (struct build_id){library->raw.build_id, library->raw.build_id_size});
    if (fd >= 0)
        close(fd);
    return fd >= 0 ||
           complain(problem,
                    "the process ran under %s, which is another build of gleaner: use the "
                    "command that came with that library",
                    library->path);
}

/* The library may be stripped. Its heap has the table of classes, and its stacks a mark. */
static void seek_tables(void *context, struct gl_range range)
{
    struct reader *reader = context;
    struct gl_class found[GL_CLASS_COUNT];
    for (uintptr_t at = range.start; at < range.end; at += 8) {
        uint64_t word = target_word(reader->target, at);
        if (word == GL_STACKS_MAGIC && target_mapping_at(reader->target, at)->writable)
            reader->stacks_at = at - offsetof(struct gl_stacks, magic);
        if (word != reader->classes[1].reciprocal)
            continue;
        target_read(reader->target, found, at - sizeof *found, sizeof found);
        /* NOLINTNEXTLINE(bugprone-suspicious-memory-comparison,cert-exp42-c,cert-flp37-c) */
        if (memcmp(found, reader->classes, sizeof found) == 0)
            reader->heap_at = at - sizeof *found - offsetof(struct gl_heap, classes);
    }
}

static void read_stacks(struct reader *reader)
{
    struct gl_stacks table;
    target_read(reader->target, &table, reader->stacks_at, sizeof table);
    struct gl_stacks *own = reader->layout->stacks = must(calloc(1, sizeof *own));
    if (!gl_stacks_init(own, SIZE_MAX))
        out_of_memory();
    reader->stack_count = (uint32_t)gl_min(table.count, (1U << GL_STACK_ID_BITS) - 1);
    reader->own_stack_ids = must(calloc(reader->stack_count + 1, sizeof(uint32_t)));
    reader->layout->sampled = reader->layout->parked.sampled = !reader->heap.keeps_samples;
    bool unloaded = false;
    for (uint32_t id = 1; id <= reader->stack_count; id++) {
        struct gl_stack_entry entry;
        uintptr_t frames[GL_STACK_FRAMES_MAX];
        uintptr_t page =
            target_word(reader->target, (uintptr_t)table.pages + 8 * (id / GL_STACKS_PER_PAGE));
        target_read(reader->target, &entry, page + id % GL_STACKS_PER_PAGE * sizeof entry,
                    sizeof entry);
        struct gl_stack stack = {frames, 0, (uint16_t)gl_min(entry.stack.depth, GL_STACK_DEPTH),
                                 entry.stack.flags & (uint16_t)~GL_STACK_INFERRED};
        target_read(reader->target, frames, (uintptr_t)entry.stack.frames,
                    stack.depth * sizeof *frames);
        reader->own_stack_ids[id] = gl_stacks_add(own, stack);
        unloaded |= entry.stack.generation > 0;
    }
    if (unloaded)
        target_warn(reader->target, "Libraries had been unloaded, and frames in those may be named "
                                    "after what took their place.");
}

static struct gl_sample sample_of(struct reader *reader, const struct gl_span *span, size_t index,
                                  size_t slot_size)
{
    uint64_t word = target_word(reader->target, (uintptr_t)span->samples + index * sizeof word);
    struct gl_sample stored;
    memcpy(&stored, &word, sizeof stored);
    struct gl_sample sample = {.slack = stored.slack, .rarity = stored.rarity};
    sample.counted = stored.slack < slot_size;
    if (stored.stack <= reader->stack_count)
        sample.stack = reader->own_stack_ids[stored.stack] & ((1U << GL_STACK_ID_BITS) - 1);
    return sample;
}

static void count_parked(struct reader *reader, struct gl_alike blocks)
{
    gl_groups_count_alike(&reader->layout->parked, &blocks, GL_LEAK_PARKED, GL_NO_STACK);
}

static bool read_slots(struct reader *reader, uintptr_t descriptor, const struct gl_span *span)
{
    struct cells *cells = reader->layout->cells;
    size_t size = span->slot_size;
    size_t slots = reader->classes[span->class].slots;
    uint8_t states[UINT16_MAX];
    target_read(reader->target, states, descriptor + offsetof(struct gl_span, states), slots);
    for (size_t i = 0; i < slots; i++) {
        struct gl_sample sample = {0};
        if (reader->layout->stacks != NULL && states[i] & GL_SLOT_SAMPLED &&
            (gl_state_is_live(states[i]) || gl_state_is_parked(states[i])))
            sample = sample_of(reader, span, i, size);
        if (gl_state_is_parked(states[i]))
            count_parked(reader, (struct gl_alike){.class = span->class,
                                                   .slot_size = size,
                                                   .sample = sample.counted ? &sample : NULL,
                                                   .count = 1});
        if (!cells_add(cells, span->base + i * size, span->base + (i + 1) * size,
                       !gl_state_is_live(states[i]), reader->problem))
            return false;
        if (reader->layout->stacks != NULL)
            APPEND(cells->samples, sample);
    }
    return true;
}

static bool read_span(struct reader *reader, uintptr_t address, uintptr_t descriptor)
{
    struct gl_span span;
    target_read(reader->target, &span, descriptor, sizeof span);
    if (span.base != address)
        return true; /* a span that is being made or retired */
    bool known = span.class != GL_CLASS_NONE && span.class < GL_CLASS_COUNT &&
                 span.stub_class < GL_CLASS_COUNT;
    const struct gl_class *class = &reader->classes[known ? span.class : GL_CLASS_NONE];
    struct gl_range range = gl_span_range(&span);
    if (known && span.parking & GL_SPAN_STUB) {
        count_parked(reader, (struct gl_alike){.class = span.stub_class,
                                               .slot_size = reader->classes[span.stub_class].size,
                                               .count = span.parked});
        reader->read_until = range.end;
        return true;
    }
    if (!known || span.slot_size < CELL_ALIGNMENT || span.slot_size % 8 != 0 ||
        range.end >= ADDRESS_LIMIT ||
        (span.class != GL_CLASS_LARGE && span.slot_size != class->size) ||
        span.slot_size > (range.end - range.start) / class->slots ||
        class->slots > reader->slot_budget)
        return complain(reader->problem, "the heap is damaged: the span at 0x%lx is wrong",
                        address);
    reader->slot_budget -= class->slots;
    reader->read_until = range.end;
    return read_slots(reader, descriptor, &span);
}

static void read_table(void *context, struct gl_range part)
{
    struct reader *reader = context;
    const struct gl_chunks *chunks = &reader->heap.chunks;
    for (uintptr_t at = part.start; at < part.end && !reader->failed;
         at += sizeof(gl_chunk_entry)) {
        gl_chunk_entry entry = target_word(reader->target, at);
        uintptr_t address =
            chunks->space.base + (at - chunks->table.base) / sizeof entry * GL_CHUNK;
        if (entry != 0 && address >= reader->read_until)
            reader->failed = !read_span(reader, address, (uintptr_t)gl_entry_span(entry));
    }
}

static bool is_own_memory(uintptr_t address)
{
    return address >> GL_TAG_SHIFT == GL_OWN_TAG;
}

/* The collector's threads hold no block. One of the program's that is in a handler of the
 * collector's has its registers on a stack in the collector's memory. */
static void add_zones(struct reader *reader, const struct loaded_module *library)
{
    struct heap_layout *layout = reader->layout;
    struct target *target = reader->target;
    size_t kept = 0;
    FOR_EACH (thread, target->threads) {
        if (!is_own_memory(thread->registers.fs_base))
            target->threads.items[kept++] = *thread;
    }
    target->threads.count = kept;
    APPEND(layout->zones, (struct zone){library->range, 0});
    layout->allocator_state = library->range;
    struct gl_range rest = {(uintptr_t)GL_OWN_TAG << GL_TAG_SHIFT,
                            (uintptr_t)GL_HEAP_TAG << GL_TAG_SHIFT};
    LIST(struct zone) handlers = {0};
    FOR_EACH (thread, target->threads) {
        uintptr_t sp = gl_align_down(thread->registers.rsp, 8);
        if (is_own_memory(sp))
            APPEND(handlers, (struct zone){gl_range_at(sp, GL_ALTSTACK_BYTES / 4), thread->id});
    }
    SORT_BY_RANGE(handlers);
    FOR_EACH (stack, handlers) {
        APPEND(layout->zones, (struct zone){{rest.start, stack->range.start}, 0});
        APPEND(layout->zones, *stack);
        rest.start = stack->range.end;
    }
    free(handlers.items);
    APPEND(layout->zones, (struct zone){rest, 0});
    struct gl_area *space = &reader->heap.chunks.space;
    space->hole_count = (unsigned)gl_min(space->hole_count, GL_AREA_HOLES);
    struct gl_range heap = gl_range_at(space->base, reader->heap.chunks.extent);
    for (size_t i = 0; i <= GL_AREA_HOLES; i++) {
        struct gl_range part = gl_area_first_part(space, heap);
        if (part.start >= part.end || (part.start | part.end) % GL_PAGE != 0)
            break;
        APPEND(layout->zones, (struct zone){part, 0});
        heap.start = part.end;
    }
}

bool gleaner_heap_read(struct heap_layout *layout, struct target *target,
                       const struct loaded_module *library, struct problem *problem)
{
    if (!is_of_this_build(library, problem))
        return false;
    struct reader reader = {.layout = layout, .target = target, .problem = problem};
    gl_classes_init(reader.classes);
    target_each_written(target, library->range, seek_tables, &reader);
    if (reader.heap_at != 0)
        target_read(target, &reader.heap, reader.heap_at, sizeof reader.heap);
    const struct gl_chunks *chunks = &reader.heap.chunks;
    if (reader.heap_at == 0 || chunks->space.base % GL_CHUNK != 0 ||
        chunks->table.base % GL_PAGE != 0 || chunks->space.base >= ADDRESS_LIMIT ||
        chunks->extent > GL_HEAP_MAX)
        return complain(problem, "gleaner's heap is damaged, or had not been set up");
    FOR_EACH (extent, target->extents) /* each slot has a state, which is in the core */
        reader.slot_budget += extent->range.end - extent->range.start;
    if (reader.stacks_at != 0)
        read_stacks(&reader);
    target_each_written(
        target, gl_range_at(chunks->table.base, chunks->extent / GL_CHUNK * sizeof(gl_chunk_entry)),
        read_table, &reader);
    free(reader.own_stack_ids);
    if (reader.failed)
        return false;
    add_zones(&reader, library);
    thread_stacks_find(layout, target);
    return true;
}
