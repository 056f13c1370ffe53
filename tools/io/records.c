#include "tools/io/records.h"

#include <string.h>

bool records_have_magic(struct bytes stream)
{
    size_t length = strlen(GL_FORMAT_MAGIC);
    return stream.size >= length && memcmp(stream.data, GL_FORMAT_MAGIC, length) == 0;
}

static size_t offset_after(struct bytes stream, const struct record *record)
{
    if (record->tail.data == NULL)
        return sizeof(struct gl_stream_header);
    return (size_t)(record->tail.data - stream.data) + record->tail.size;
}

static bool header_at(struct bytes stream, size_t offset, struct gl_record_header *header)
{
    if (offset + sizeof *header > stream.size)
        return false;
    memcpy(header, stream.data + offset, sizeof *header);
    return true;
}

static bool is_oversized(struct gl_record_header header)
{
    return header.fixed_size > GL_RECORD_FIXED_MAX || header.tail_size > GL_RECORD_TAIL_MAX;
}

bool records_next(struct bytes stream, struct record *record)
{
    size_t offset = offset_after(stream, record);
    struct gl_record_header header;
    if (!header_at(stream, offset, &header) || is_oversized(header))
        return false;
    offset += sizeof header;
    if (offset + header.fixed_size + header.tail_size > stream.size)
        return false;
    record->type = header.type;
    record->fixed = (struct bytes){stream.data + offset, header.fixed_size};
    record->tail = (struct bytes){stream.data + offset + header.fixed_size, header.tail_size};
    return true;
}

bool records_find(struct bytes stream, enum gl_record_type type, struct record *record)
{
    while (records_next(stream, record))
        if (record->type == type)
            return true;
    return false;
}

void record_read(const struct record *record, void *fields, size_t size)
{
    memset(fields, 0, size);
    memcpy(fields, record->fixed.data, size < record->fixed.size ? size : record->fixed.size);
}

static const char *error_summary(uint32_t code)
{
    switch (code) {
    case GL_ERROR_ABANDONED:
        return "the cycle was abandoned";
    case GL_ERROR_DENIED:
        return "permission denied";
    case GL_ERROR_BAD_REQUEST:
        return "its libgleaner.so does not know this request";
    case GL_ERROR_BUSY:
        return "it is busy with other requests";
    case GL_ERROR_NO_STACKS:
        return "it records no stacks; start it with stacks=sampled or stacks=all";
    default:
        return "the report failed";
    }
}

static enum stream_state explain_error(const struct record *record, struct problem *problem)
{
    struct gl_raw_error error;
    record_read(record, &error, sizeof error);
    complain(problem, "%s%s%.*s", error_summary(error.code), record->tail.size > 0 ? ": " : "",
             (int)record->tail.size, record->tail.data);
    return error.code == GL_ERROR_BUSY ? STREAM_BUSY : STREAM_REFUSED;
}

static bool check_header(struct bytes stream, struct problem *problem)
{
    struct gl_stream_header header;
    memcpy(&header, stream.data, sizeof header);
    if (!records_have_magic(stream))
        return complain(problem, "not a gleaner report");
    if (header.version != GL_FORMAT_VERSION)
        return complain(problem, "the report has version %u, and this gleaner reads version %d",
                        header.version, GL_FORMAT_VERSION);
    return true;
}

static bool check_end(struct bytes stream, const struct record *record, uint64_t count,
                      struct problem *problem)
{
    struct gl_raw_end end;
    record_read(record, &end, sizeof end);
    if (end.records != count)
        return complain(problem, "damaged report: it has %lu records and should have %lu", count,
                        end.records);
    if (offset_after(stream, record) != stream.size)
        return complain(problem, "damaged report: there is data after its end");
    return true;
}

enum stream_state records_check(struct bytes stream, struct problem *problem)
{
    if (stream.size >= sizeof(struct gl_stream_header) && !check_header(stream, problem))
        return STREAM_DAMAGED;
    struct record record = {0};
    for (uint64_t count = 0; records_next(stream, &record); count++) {
        if (record.type == GL_RECORD_ERROR)
            return explain_error(&record, problem);
        if (record.type == GL_RECORD_END)
            return check_end(stream, &record, count, problem) ? STREAM_WHOLE : STREAM_DAMAGED;
    }
    size_t offset = offset_after(stream, &record);
    struct gl_record_header header;
    if (header_at(stream, offset, &header) && is_oversized(header)) {
        complain(problem, "damaged report: the record at byte %zu is too large", offset);
        return STREAM_DAMAGED;
    }
    complain(problem, "the report is cut short after %zu bytes", stream.size);
    return STREAM_CUT;
}
