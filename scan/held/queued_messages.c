/* Reading what waits in the process's own pipes and stream socket pairs, without consuming it. This
 * finds the messages that no wrapper saw, such as those of stdio. */
#include "scan/held/unreported.h"
#include "scan/os/pipe_stall.h"
#include "scan/os/proc.h"
#include "scan/os/proxy.h"
#include "scan/os/text.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#define COPY_BYTES (128 * GL_KIB)

static char *copy_buffer(void)
{
    static char *bytes; /* surveys never overlap */
    if (!bytes)
        bytes = gl_own_alloc(COPY_BYTES);
    return bytes;
}

/* Returns 0 for too little to hold a pointer, and for bulk data. */
static size_t bytes_worth_reading(int fd)
{
    long queued = gl_unread_bytes(fd);
    return queued >= (int)sizeof(uint64_t) && (size_t)queued < COPY_BYTES ? (size_t)queued : 0;
}

struct contents {
    struct gl_survey *survey;
    const struct gl_open_file *file;
    struct gl_message message;
};

static void adopt_word(void *context, uintptr_t at, uintptr_t word)
{
    (void)at;
    const struct contents *contents = context;
    gl_unreported_adopt(contents->survey, contents->file, &contents->message, word);
}

static void renew_words_ending_in(const struct gl_message *message, const char *end, size_t size)
{
    struct gl_ledger *ledger = gl_held_acquire();
    size_t cursor = 0;
    /* Adopting a known word adds nothing to the table. */
    for (const struct gl_record *record; (record = gl_table_next(&ledger->records, &cursor));)
        if (record->key.second == message->source &&
            !memcmp((const char *)&record->key.first + GL_TAG_BYTE + 1 - size, end, size))
            gl_ledger_adopt(ledger, message, record->key.first);
    gl_held_release();
}

static void search(struct gl_survey *survey, const struct gl_open_file *file,
                   enum gl_held_kind kind, long size, bool whole)
{
    const char *bytes = copy_buffer();
    survey->cost += 32;
    if (size < (long)sizeof(uint64_t))
        return;
    struct contents contents = {
        survey, file, {gl_source_of(kind, file->key.second), .label = file->fd}};
    gl_message_words(bytes, (size_t)size, adopt_word, &contents);
    survey->cost += (size_t)size / 256;
    if (!whole)
        return;
    /* What was not seen has left, unless the reader is in the middle of it. */
    for (size_t left = 1; left <= GL_TAG_BYTE && survey->releases; left++)
        if (gl_is_heap_tag((uint8_t)bytes[left - 1]))
            renew_words_ending_in(&contents.message, bytes, left);
    struct gl_question *questions = survey->questions.items;
    for (size_t i = 0; i < survey->questions.count; i++)
        if (questions[i].source == contents.message.source)
            questions[i].backlog = 0;
}

/* ---- Sockets ---- */

/* MSG_PEEK would move the offset of a program that uses SO_PEEK_OFF. On a datagram socket it would
 * show one message only, and take a pending error away. */
static bool may_peek(int fd)
{
    return gl_socket_is_stream_pair(fd) && gl_socket_option(fd, SO_PEEK_OFF, 0) < 0;
}

bool gl_socket_holds_no_pointer(int fd)
{
    if (!may_peek(fd) || !copy_buffer())
        return false;
    int queued = 0;
    gl_sys(SYS_ioctl, fd, FIONREAD, &queued);
    long size =
        queued ? gl_sys(SYS_recvfrom, fd, copy_buffer(), COPY_BYTES, MSG_PEEK | MSG_DONTWAIT) : -1;
    return size >= queued && !gl_find_tag(copy_buffer(), copy_buffer() + size);
}

static void read_socket(struct gl_survey *survey, const struct gl_open_file *socket)
{
    int fd = socket->fd;
    survey->cost++;
    if (!gl_socket_is_local(fd) || !bytes_worth_reading(fd) || !may_peek(fd) || !copy_buffer() ||
        !gl_file_is(fd, GL_FILE_SOCKET, socket->key.second))
        return;
    /* Asked again at the last moment: reading an empty socket takes a pending error too. */
    size_t queued = bytes_worth_reading(fd);
    long size =
        queued ? gl_sys(SYS_recvfrom, fd, copy_buffer(), COPY_BYTES, MSG_PEEK | MSG_DONTWAIT) : 0;
    /* MSG_PEEK ends early at a message that carries descriptors. */
    search(survey, socket, GL_HELD_RECEIVED, size, size >= (long)queued);
}

/* ---- Pipes ---- */

/* Copies the pipe's contents without consuming them. Returns their size, or -errno. */
static long copy_pipe(const struct gl_survey *survey, const struct gl_open_file *pipe, char *bytes)
{
    char path[GL_SURVEY_PATH];
    gl_survey_path(survey, "fd", pipe->fd, path);
    /* The number may have been reused, and opening a device can have effects. */
    int handle = gl_open(path, O_PATH), source = -1, copy[2] = {-1, -1};
    struct gl_file file = gl_file_identify(handle);
    if (file.type == GL_FILE_PIPE && file.id == pipe->key.second)
        source = gl_open(gl_proc_thread_path("fd/%d", handle).text, O_RDONLY | O_NONBLOCK);
    long size = -ENOENT;
    /* A copy with fewer buffers than the original would silently lack the rest. */
    if (source >= 0 && gl_sys(SYS_pipe2, copy, O_CLOEXEC | O_NONBLOCK) == 0) {
        long capacity = gl_sys(SYS_fcntl, source, F_GETPIPE_SZ);
        if (gl_sys(SYS_fcntl, copy[1], F_SETPIPE_SZ, capacity) >= capacity)
            size = gl_sys(SYS_tee, source, copy[1], COPY_BYTES, SPLICE_F_NONBLOCK);
    }
    gl_close(&source);
    for (long done = 0, got; done < size; done += got)
        if ((got = gl_sys(SYS_read, copy[0], bytes + done, size - done)) <= 0)
            size = -EIO;
    gl_close(&copy[0]);
    gl_close(&copy[1]);
    gl_close(&handle);
    return size;
}

static void plan_pipe(struct gl_survey *survey, const struct gl_open_file *pipe)
{
    /* Unlike FIONREAD, polling does not wait for a splice that waits for something to move in. */
    struct pollfd input = {pipe->fd, POLLIN, 0};
    if (!pipe->readable || !pipe->writable ||
        gl_sys(SYS_ppoll, &input, 1, &(struct timespec){0}, NULL) == 0 ||
        !bytes_worth_reading(pipe->fd))
        return;
    struct gl_open_file *own = gl_vector_push(&survey->own_pipes, sizeof *own);
    if (own)
        *own = *pipe;
}

bool gl_survey_read_sockets(struct gl_survey *survey)
{
    size_t cursor = 0;
    const struct gl_open_file *entry;
    while ((entry = gl_table_next(&survey->files.entries, &cursor))) {
        if (entry->key.first == GL_FILE_SOCKET)
            read_socket(survey, entry);
        else if (entry->key.first == GL_FILE_PIPE && !survey->avoids_pipes)
            plan_pipe(survey, entry);
    }
    return survey->own_pipes.count > 0;
}

void gl_survey_read_pipes(struct gl_survey *survey)
{
    const struct gl_open_file *pipes = survey->own_pipes.items;
    for (size_t i = 0; i < survey->own_pipes.count && copy_buffer(); i++) {
        gl_pipe_calls_begin();
        long size = copy_pipe(survey, &pipes[i], copy_buffer());
        gl_pipe_calls_end();
        survey->missed_watched |=
            size < 0 && size != -EAGAIN && gl_unreported_is_watched(&pipes[i]);
        search(survey, &pipes[i], GL_HELD_PIPE, size, size < (long)COPY_BYTES);
    }
}
