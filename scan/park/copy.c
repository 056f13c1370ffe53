#include "scan/park/copy.h"

#include "scan/os/guard.h"
#include "scan/os/pages.h"
#include "scan/park/checksum.h"

#include <string.h>

struct piece_work {
    struct gl_copy *copy;
    size_t first_extent;
    struct gl_range piece;
    gl_range_visitor *visit;
    void *context;
};

static void add_extent(void *context, struct gl_range pages)
{
    struct gl_copy *copy = context;
    copy->extents[copy->extent_count++] = (struct gl_extent){pages, copy->bytes};
    copy->bytes += pages.end - pages.start;
}

static void fill_extents(void *argument)
{
    const struct piece_work *work = argument;
    for (size_t i = work->first_extent; i < work->copy->extent_count; i++) {
        struct gl_extent extent = work->copy->extents[i];
        memcpy(work->copy->contents + extent.offset, (const void *)extent.pages.start,
               extent.pages.end - extent.pages.start);
    }
}

bool gl_copy_add(struct gl_copy *copy, struct gl_range piece, bool anonymous)
{
    struct piece_work work = {.copy = copy, .first_extent = copy->extent_count};
    size_t bytes = copy->bytes;
    if (anonymous)
        gl_pages_each(piece, GL_PAGES_ANONYMOUS, add_extent, copy);
    else
        add_extent(copy, piece);
    /* Afterwards, since a secret is written only once its pages are locked. */
    if (gl_guarded(0, fill_extents, &work) && !gl_pages_are_locked(piece))
        return true;
    copy->extent_count = work.first_extent;
    copy->bytes = bytes;
    return false;
}

uint64_t gl_copy_checksum(const struct gl_copy *copy, size_t first_extent)
{
    uint64_t sum = 0;
    for (size_t i = first_extent; i < copy->extent_count; i++)
        sum +=
            gl_checksum_of_copy(copy->extents[i].pages, copy->contents + copy->extents[i].offset);
    return sum;
}

static void visit_touched(const struct piece_work *work, struct gl_range gap)
{
    if (gap.start < gap.end)
        gl_pages_each(gap, GL_PAGES_ANONYMOUS, work->visit, work->context);
}

static void compare(void *argument)
{
    const struct piece_work *work = argument;
    const struct gl_copy *copy = work->copy;
    uintptr_t at = work->piece.start;
    for (const struct gl_extent *extent = copy->extents + work->first_extent;
         extent < copy->extents + copy->extent_count && extent->pages.start < work->piece.end;
         extent++) {
        visit_touched(work, (struct gl_range){at, extent->pages.start});
        const char *page = copy->contents + extent->offset;
        for (at = extent->pages.start; at < extent->pages.end; at += GL_PAGE, page += GL_PAGE)
            if (memcmp(page, (const void *)at, GL_PAGE) != 0)
                work->visit(work->context, gl_range_at(at, GL_PAGE));
    }
    visit_touched(work, (struct gl_range){at, work->piece.end});
}

void gl_copy_each_changed(const struct gl_copy *copy, size_t first_extent, struct gl_range piece,
                          gl_range_visitor *visit, void *context)
{
    struct piece_work work = {(struct gl_copy *)copy, first_extent, piece, visit, context};
    if (!gl_guarded(0, compare, &work))
        visit(context, piece);
}

static bool is_zero(const char *page)
{
    return !page[0] && !memcmp(page, page + 1, GL_PAGE - 1);
}

const char *gl_copy_each_filled(const struct gl_copy *copy, gl_copy_visitor *visit, void *context)
{
    struct gl_range run = {0};
    const char *page = copy->contents, *run_contents = page, *fault = NULL;
    for (size_t i = 0; i < copy->extent_count && !fault; i++) {
        struct gl_range pages = copy->extents[i].pages;
        for (uintptr_t at = pages.start; at < pages.end && !fault; at += GL_PAGE, page += GL_PAGE) {
            if (is_zero(page))
                continue;
            if (at != run.end) {
                fault = run.end ? visit(context, run, run_contents) : NULL;
                run.start = at;
                run_contents = page;
            }
            run.end = at + GL_PAGE;
        }
    }
    return fault || !run.end ? fault : visit(context, run, run_contents);
}

static const char *add_bytes(void *bytes, struct gl_range pages, const void *contents)
{
    (void)contents;
    *(size_t *)bytes += pages.end - pages.start;
    return NULL;
}

size_t gl_copy_filled_bytes(const struct gl_copy *copy)
{
    size_t bytes = 0;
    gl_copy_each_filled(copy, add_bytes, &bytes);
    return bytes;
}
