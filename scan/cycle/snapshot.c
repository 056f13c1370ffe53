/* snapshot.c - marking in a copy-on-write clone, which sends its marks back: barrier=snapshot. */
#include "scan/cycle/clone.h"
#include "scan/cycle/pacing.h"
#include "scan/cycle/steps.h"

#include <errno.h>

/* Marks of some spans, each after its descriptor's address. A batch without any is the last. */
struct batch {
    size_t bytes, root_bytes;
    char contents[32 * GL_KIB];
};

static bool send_batch(int fd, struct batch *batch)
{
    bool sent = gl_write_all(fd, batch, offsetof(struct batch, contents) + batch->bytes);
    batch->bytes = 0;
    return sent;
}

static bool send_marks(struct gl_heap *heap, struct gl_inspection *inspection, void *cycle)
{
    struct batch batch = {.root_bytes = ((struct gl_cycle *)cycle)->record.root_bytes};
    struct gl_range rest = GL_EVERYWHERE;
    int fd = gl_inspection_pipe(inspection);
    for (struct gl_span *span; (span = gl_heap_next_span(heap, &rest));) {
        size_t bytes = heap->classes[span->class].table_bytes;
        uintptr_t descriptor = (uintptr_t)span;
        if (batch.bytes + sizeof descriptor + bytes > sizeof batch.contents &&
            !send_batch(fd, &batch))
            return false;
        memcpy(batch.contents + batch.bytes, &descriptor, sizeof descriptor);
        memcpy(batch.contents + batch.bytes + sizeof descriptor, (void *)gl_heap_marks(heap, span),
               bytes);
        batch.bytes += sizeof descriptor + bytes;
    }
    return (!batch.bytes || send_batch(fd, &batch)) && send_batch(fd, &batch);
}

static bool read_exactly(int fd, void *buffer, size_t size)
{
    for (size_t done = 0; done < size;) {
        long count = gl_sys(SYS_read, fd, (char *)buffer + done, size - done);
        if (count <= 0 && count != -EINTR)
            return false;
        done += count > 0 ? (size_t)count : 0;
    }
    return true;
}

/* The descriptors are still the same here: span.stable. */
static bool receive_marks(struct gl_cycle *cycle, int fd)
{
    struct batch batch = {0};
    cycle->first_pass_done = true; /* there is no telling how far the clone has got */
    while (gl_cycle_pace(cycle) && read_exactly(fd, &batch, offsetof(struct batch, contents)) &&
           read_exactly(fd, batch.contents, batch.bytes)) {
        cycle->record.root_bytes = batch.root_bytes;
        if (!batch.bytes)
            return true;
        for (size_t at = 0; at < batch.bytes;) {
            uintptr_t descriptor;
            memcpy(&descriptor, batch.contents + at, sizeof descriptor);
            struct gl_span *span = (struct gl_span *)descriptor;
            size_t bytes = cycle->heap->classes[span->class].table_bytes;
            memcpy((void *)gl_heap_marks(cycle->heap, span),
                   batch.contents + at + sizeof descriptor, bytes);
            at += sizeof descriptor + bytes;
        }
    }
    return false;
}

const char *gl_mark_in_clone(struct gl_cycle *cycle)
{
    cycle->record.markers = 1;
    return gl_clone_run(cycle, GL_PAUSE_START, send_marks, cycle, receive_marks);
}
