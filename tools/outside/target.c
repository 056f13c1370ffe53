#include "tools/outside/target.h"

#include "tools/io/terminal.h"

#include <elf.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { LINE_BYTES = 512, CACHE_LINES = 4096 };

struct cached_line {
    uintptr_t end; /* so that a zeroed one has nothing */
    uint64_t words[LINE_BYTES / 8];
};

static int compare_ranges(const void *first, const void *second)
{
    const struct gl_range *a = first;
    const struct gl_range *b = second;
    return (a->start > b->start) - (a->start < b->start);
}

void ranges_sort(void *items, size_t count, size_t item_size)
{
    if (count > 0)
        qsort(items, count, item_size, compare_ranges);
}

void *ranges_from(void *items, size_t count, size_t item_size, uintptr_t address)
{
    size_t low = 0;
    for (size_t high = count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (((const struct gl_range *)((char *)items + middle * item_size))->end <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low < count ? (char *)items + low * item_size : NULL;
}

void target_free(struct target *target)
{
    FOR_EACH (mapping, target->mappings)
        free(mapping->name);
    FOR_EACH (module, target->modules)
        free(module->path);
    FOR_EACH (warning, target->warnings)
        free(*warning);
    free(target->mappings.items);
    free(target->extents.items);
    free(target->segments.items);
    free(target->modules.items);
    free(target->threads.items);
    free(target->kernel_words.items);
    free(target->warnings.items);
    free(target->cache);
    *target = (struct target){0};
}

void target_warn(struct target *target, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    APPEND(target->warnings, vtext_of(format, arguments));
    va_end(arguments);
}

void target_read_auxiliary_vector(struct target *target, const void *bytes, size_t size)
{
    Elf64_auxv_t entry;
    for (size_t at = 0; at + sizeof entry <= size; at += sizeof entry) {
        memcpy(&entry, (const char *)bytes + at, sizeof entry);
        if (entry.a_type == AT_PHDR)
            target->program_headers = entry.a_un.a_val;
        if (entry.a_type == AT_RANDOM)
            target->in_main_stack = entry.a_un.a_val;
    }
}

const struct mapping *target_mapping_at(const struct target *target, uintptr_t address)
{
    const struct mapping *mapping = FIRST_FROM(target->mappings, address);
    return mapping != NULL && mapping->range.start <= address ? mapping : NULL;
}

const struct loaded_module *target_module_at(const struct target *target, uintptr_t address)
{
    const struct module_segment *segment = FIRST_FROM(target->segments, address);
    return segment != NULL && segment->range.start <= address
               ? &target->modules.items[segment->module]
               : NULL;
}

/* The program may have protected pages of its own blocks, so any protection will do. */
static bool continues(const struct mapping *lower, const struct mapping *upper)
{
    return lower->range.end == upper->range.start && !lower->shared && !upper->shared;
}

struct gl_range target_writable_round(const struct target *target, uintptr_t address)
{
    const struct mapping *first = target_mapping_at(target, address);
    const struct mapping *last = first;
    if (first == NULL || !first->writable || first->shared)
        return (struct gl_range){0};
    while (first > target->mappings.items && continues(first - 1, first))
        first--;
    while (last + 1 < target->mappings.items + target->mappings.count && continues(last, last + 1))
        last++;
    return (struct gl_range){first->range.start, last->range.end};
}

static void read_extent(struct target *target, const struct extent *extent, char *to,
                        struct gl_range part)
{
    if (extent->copy != NULL) {
        memcpy(to, extent->copy + (part.start - extent->range.start), part.end - part.start);
        return;
    }
    for (uintptr_t at = part.start; at < part.end;) {
        if (target->watch != NULL && !target->lost)
            target->watch(target);
        ssize_t done = target->lost ? 0
                                    : pread(extent->fd, to + (at - part.start), part.end - at,
                                            (off_t)(extent->offset + (at - extent->range.start)));
        if (done == 0 && !target->lost)
            target->lost = !complain(&target->loss, "its memory went away while it was being read");
        if (done <= 0) { /* an error is a guard page, which holds nothing */
            done = (ssize_t)gl_min(part.end - at, GL_PAGE - at % GL_PAGE);
            memset(to + (at - part.start), 0, (size_t)done);
        }
        at += (size_t)done;
    }
}

void target_read(struct target *target, void *to, uintptr_t from, size_t size)
{
    struct gl_range rest = gl_range_at(from, size);
    const struct extent *extent = FIRST_FROM(target->extents, from);
    for (; extent != NULL && extent < target->extents.items + target->extents.count; extent++) {
        struct gl_range part = gl_range_clip(extent->range, rest);
        if (part.start >= part.end)
            break;
        memset((char *)to + (rest.start - from), 0, part.start - rest.start);
        read_extent(target, extent, (char *)to + (part.start - from), part);
        rest.start = part.end;
    }
    memset((char *)to + (rest.start - from), 0, size - (rest.start - from));
}

uint64_t target_word(struct target *target, uintptr_t address)
{
    if (address >= ADDRESS_LIMIT)
        return 0;
    if (target->cache == NULL)
        target->cache = must(calloc(CACHE_LINES, sizeof *target->cache));
    uintptr_t start = gl_align_down(address, LINE_BYTES);
    struct cached_line *line = &target->cache[address / LINE_BYTES % CACHE_LINES];
    if (line->end != start + LINE_BYTES) {
        line->end = start + LINE_BYTES;
        target_read(target, line->words, start, LINE_BYTES);
    }
    return line->words[address % LINE_BYTES / 8];
}

size_t target_read_constant(struct target *target, void *to, uintptr_t from, size_t size)
{
    size_t done = 0;
    const struct mapping *mapping = target_mapping_at(target, from);
    size = mapping != NULL ? gl_min(size, mapping->range.end - from) : 0;
    while (done < size) {
        uintptr_t at = from + done;
        size_t part = gl_min(size - done, GL_PAGE - at % GL_PAGE);
        const struct extent *extent = FIRST_FROM(target->extents, at);
        if (extent != NULL && extent->range.start <= at)
            target_read(target, (char *)to + done, at, part);
        else if (target->read_file(target, (char *)to + done, at, part) != part)
            break;
        done += part;
    }
    return done;
}

struct window *window_new(struct target *target)
{
    struct window *window = must(malloc(sizeof *window));
    window->target = target;
    window->range = (struct gl_range){0};
    return window;
}

void window_fill(struct window *window, uintptr_t from, size_t size, uintptr_t limit)
{
    /* A caller that has leapt ahead is likely to leap again. */
    bool leaps =
        from - window->range.end < ADDRESS_LIMIT && from - window->range.end > WINDOW_PIECE;
    size = gl_max(size, gl_min(gl_excess(limit, from), leaps ? GL_PAGE : WINDOW_BYTES));
    window->range = gl_range_at(from, size);
    target_read(window->target, window->bytes, from, size);
}

void target_each_written(struct target *target, struct gl_range range, gl_range_visitor *visit,
                         void *context)
{
    const struct extent *extent = FIRST_FROM(target->extents, range.start);
    if (extent == NULL || range.start >= range.end)
        return;
    const struct extent *end = target->extents.items + target->extents.count;
    for (; extent < end && extent->range.start < range.end; extent++) {
        struct gl_range part = extent->range;
        while (extent + 1 < end && extent[1].range.start == part.end && part.end < range.end)
            part.end = (++extent)->range.end;
        visit(context, gl_range_clip(part, range));
    }
}
