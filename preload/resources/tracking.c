#include "preload/resources/tracking.h"

#include "scan/os/pages.h"
#include "scan/runtime/requests.h"
#include "scan/threads/safepoint.h"

bool gl_tracking_begin(void)
{
    if (!gl_stack_table_is_open() || gl_collector_retired() || !gl_threads_in_own_process())
        return false;
    if (gl_defer_stops())
        return true;
    gl_allow_stops();
    return false;
}

static void add_bytes(void *bytes, struct gl_range range)
{
    *(uint64_t *)bytes += range.end - range.start;
}

bool gl_resource_count(struct gl_table *sums, enum gl_resource_kind kind, uint32_t stack,
                       struct gl_range memory)
{
    struct gl_resource_sum *sum = gl_table_add(sums, (struct gl_key){stack, kind});
    if (!sum)
        return false;
    sum->raw.stack = stack;
    sum->raw.kind = kind;
    sum->raw.count++;
    sum->raw.mapped_bytes += memory.end - memory.start;
    if (memory.end)
        gl_pages_each_known_present(gl_range_pages(memory), add_bytes, &sum->raw.resident_bytes);
    return true;
}

void gl_resource_sums_write(struct gl_table *sums, struct gl_writer *writer)
{
    const struct gl_resource_sum *sum = NULL;
    for (size_t cursor = 0; (sum = gl_table_next(sums, &cursor));) {
        gl_writer_stack(writer, sum->raw.stack);
        gl_writer_record(writer, GL_RECORD_RESOURCE, &sum->raw, sizeof sum->raw, NULL, 0);
    }
    gl_table_free(sums);
}
