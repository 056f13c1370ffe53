/* copy.h - a private copy of the pages that are on their way to or from the store.
 *
 * Signals  The program may unmap or protect those pages behind the wrappers' backs, and the disk
 *          may fail, so they are only read under a guard. */
#ifndef GL_COPY_H
#define GL_COPY_H

#include "scan/os/sys.h"

#define GL_COPY_BYTES (2 * GL_MIB)
#define GL_LARGEST_PIECE (512 * GL_KIB) /* a small span is one piece */

/* A zeroed one is empty. Only the pages that it fills cost memory. */
struct gl_copy {
    size_t bytes, extent_count;
    struct gl_extent {
        struct gl_range pages;
        size_t offset;                  /* in `contents` */
    } extents[GL_COPY_BYTES / GL_PAGE]; /* ascending */
    _Alignas(GL_PAGE) char contents[GL_COPY_BYTES];
};

GL_INLINE void gl_copy_clear(struct gl_copy *copy)
{
    copy->bytes = copy->extent_count = 0;
}

GL_INLINE bool gl_copy_has_room(const struct gl_copy *copy)
{
    return copy->bytes + GL_LARGEST_PIECE <= GL_COPY_BYTES;
}

/* Appends a piece; of `anonymous` memory, only the touched pages. Adds nothing if it faults, or is
 * locked. */
bool gl_copy_add(struct gl_copy *copy, struct gl_range piece, bool anonymous);

/* Visits the pages that have changed in an anonymous piece, which was added after `first_extent`
 * others; all of it, if it faults. */
void gl_copy_each_changed(const struct gl_copy *copy, size_t first_extent, struct gl_range piece,
                          gl_range_visitor *visit, void *context);

/* Visits the runs of pages that are not all zero, until the visitor returns a reason not to. */
typedef const char *gl_copy_visitor(void *context, struct gl_range pages, const void *contents);
const char *gl_copy_each_filled(const struct gl_copy *copy, gl_copy_visitor *visit, void *context);
/* Of the extents from `first_extent` on (checksum.h). */
uint64_t gl_copy_checksum(const struct gl_copy *copy, size_t first_extent);

size_t gl_copy_filled_bytes(const struct gl_copy *copy);

#endif
