#include "scan/held/payload.h"

#include "scan/held/unreported.h"
#include "scan/os/safe_read.h"

struct payload {
    struct gl_ledger *ledger;
    struct gl_channel *request;
    gl_source destination;
    struct gl_stream_tail tail;
};

static void hold_word(void *context, uintptr_t at, uintptr_t word)
{
    (void)at;
    const struct payload *payload = context;
    if (gl_held_is_worth_holding(word))
        gl_ledger_hold_for(payload->ledger, payload->request, word, payload->destination);
}

/* Page by page, since the kernel has not checked the address yet. */
static void search_buffer(void *context, struct gl_range buffer)
{
    struct payload *payload = context;
    for (uintptr_t at = buffer.start, end; at < buffer.end && gl_is_readable(at, 1); at = end) {
        end = gl_min(gl_align_up(at + 1, GL_PAGE), buffer.end);
        gl_straddling_words(&payload->tail, (const void *)at, end - at, hold_word, payload);
        gl_message_words((const void *)at, end - at, hold_word, payload);
    }
}

void gl_hold_payload(struct gl_ledger *ledger, struct gl_channel *request, int fd,
                     struct gl_buffers buffers)
{
    GL_CHECK_LOCKED(&ledger->lock);
    if (!gl_held_searches_messages())
        return;
    struct gl_file file = gl_file_identify(fd);
    if (file.type != GL_FILE_PIPE && !(file.type == GL_FILE_SOCKET && gl_socket_is_local(fd)))
        return;
    enum gl_held_kind kind = file.type == GL_FILE_PIPE ? GL_HELD_PIPE : GL_HELD_SOCKET;
    gl_buffers_each(buffers, search_buffer,
                    &(struct payload){ledger, request, gl_source_of(kind, file.id), {0}});
}
