#include "scan/report/writer.h"

#include "scan/os/own.h"

#include <string.h>

static const struct gl_stream_header stream_header = {GL_FORMAT_MAGIC, GL_FORMAT_VERSION, 0};

static void flush(struct gl_writer *writer)
{
    writer->failed = writer->failed || !gl_write_all(writer->fd, writer->buffer, writer->used);
    writer->used = 0;
}

static void put(struct gl_writer *writer, const void *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        if (writer->used == sizeof writer->buffer)
            flush(writer);
        size_t part = gl_min(size - done, sizeof writer->buffer - writer->used);
        memcpy(writer->buffer + writer->used, (const char *)bytes + done, part);
        writer->used += part;
        done += part;
    }
}

struct gl_writer *gl_writer_open(int fd, const struct gl_stacks *stacks)
{
    struct gl_writer *writer = gl_own_alloc(sizeof *writer);
    if (!writer)
        return NULL;
    writer->fd = fd;
    writer->stacks = stacks;
    put(writer, &stream_header, sizeof stream_header);
    return writer;
}

void gl_writer_record(struct gl_writer *writer, enum gl_record_type type, const void *fixed,
                      size_t fixed_size, const void *tail, size_t tail_size)
{
    struct gl_record_header header = {(uint16_t)type, (uint16_t)fixed_size, (uint32_t)tail_size};
    put(writer, &header, sizeof header);
    put(writer, fixed, fixed_size);
    put(writer, tail, tail_size);
    writer->records++;
}

void gl_writer_stack(struct gl_writer *writer, uint32_t id)
{
    uint8_t bit = (uint8_t)(1U << id % 8);
    if (id == GL_NO_STACK || writer->sent_stacks[id / 8] & bit)
        return;
    writer->sent_stacks[id / 8] |= bit;
    struct gl_stack stack = gl_stacks_get(writer->stacks, id);
    struct gl_raw_stack raw = {.id = id, .generation = stack.generation, .flags = stack.flags};
    gl_writer_record(writer, GL_RECORD_STACK, &raw, sizeof raw, stack.frames,
                     stack.depth * sizeof *stack.frames);
}

bool gl_writer_close(struct gl_writer *writer)
{
    struct gl_raw_end end = {writer->records};
    gl_writer_record(writer, GL_RECORD_END, &end, sizeof end, NULL, 0);
    flush(writer);
    bool written = !writer->failed;
    gl_writer_discard(writer);
    return written;
}

void gl_writer_discard(struct gl_writer *writer)
{
    gl_own_free(writer, sizeof *writer);
}

size_t gl_compose_refusal(char stream[static GL_REFUSAL_MAX], enum gl_error_code code,
                          const char *reason)
{
    struct {
        struct gl_record_header header;
        struct gl_raw_end end;
    } back = {{GL_RECORD_END, sizeof back.end, 0}, {1}};
    struct {
        struct gl_stream_header stream;
        struct gl_record_header header;
        struct gl_raw_error error;
    } front = {stream_header, {GL_RECORD_ERROR, sizeof front.error, 0}, {.code = code}};
    front.header.tail_size = (uint32_t)strnlen(reason, GL_REFUSAL_MAX - sizeof front - sizeof back);
    char *end = mempcpy(stream, &front, sizeof front);
    end = mempcpy(end, reason, front.header.tail_size);
    end = mempcpy(end, &back, sizeof back);
    return (size_t)(end - stream);
}
