/* writer.h - writes a raw stream (format.h) to a descriptor.
 *
 * Ownership  A writer is one thread's, and does not close the descriptor. */
#ifndef GL_WRITER_H
#define GL_WRITER_H

#include "scan/report/stacks.h"

struct gl_writer {
    int fd;
    bool failed;
    uint64_t records;
    const struct gl_stacks *stacks;
    struct gl_shapes *shapes; /* kept here by analysis.c, in a clone */
    uint8_t sent_stacks[(1 << GL_STACK_ID_BITS) / 8];
    size_t used;
    char buffer[64 * GL_KIB];
};

/* Starts a stream. Returns NULL when memory runs out. */
struct gl_writer *gl_writer_open(int fd, const struct gl_stacks *stacks);

void gl_writer_record(struct gl_writer *writer, enum gl_record_type type, const void *fixed,
                      size_t fixed_size, const void *tail, size_t tail_size);

/* Writes a stack, unless it was written before or is GL_NO_STACK. */
void gl_writer_stack(struct gl_writer *writer, uint32_t id);

/* Ends the stream and frees the writer. Returns whether all of it was written. */
bool gl_writer_close(struct gl_writer *writer);

/* Frees the writer and writes nothing more: after a failure, or when a clone has ended the stream.
 */
void gl_writer_discard(struct gl_writer *writer);

/* Composes a whole stream that is only an error. Returns its length. */
enum { GL_REFUSAL_MAX = 256 };
size_t gl_compose_refusal(char stream[static GL_REFUSAL_MAX], enum gl_error_code code,
                          const char *reason);

#endif
