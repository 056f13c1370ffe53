#include "scan/park/copy.h"

#include "scan/os/guard.h"
#include "scan/os/pages.h"

#include <string.h>

struct piece_work {
    struct gl_copy *copy;
    size_t first_extent;
    struct gl_range piece;
    bool differs;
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
    if (gl_guarded(0, fill_extents, &work))
        return true;
    copy->extent_count = work.first_extent;
    copy->bytes = bytes;
    return false;
}

static void check_untouched(struct piece_work *work, struct gl_range gap)
{
    work->differs |= gap.start < gap.end && gl_pages_any(gap, GL_PAGES_ANONYMOUS);
}

static void compare(void *argument)
{
    struct piece_work *work = argument;
    const struct gl_copy *copy = work->copy;
    uintptr_t at = work->piece.start;
    for (const struct gl_extent *extent = copy->extents + work->first_extent;
         extent < copy->extents + copy->extent_count && extent->pages.start < work->piece.end;
         at = extent++->pages.end) {
        check_untouched(work, (struct gl_range){at, extent->pages.start});
        work->differs |= memcmp(copy->contents + extent->offset, (const void *)extent->pages.start,
                                extent->pages.end - extent->pages.start) != 0;
    }
    check_untouched(work, (struct gl_range){at, work->piece.end});
}

bool gl_copy_matches(const struct gl_copy *copy, size_t first_extent, struct gl_range piece)
{
    struct piece_work work = {(struct gl_copy *)copy, first_extent, piece, false};
    return gl_guarded(0, compare, &work) && !work.differs;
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
