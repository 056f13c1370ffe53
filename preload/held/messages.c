/* Pointers inside what is written to pipes, local sockets, eventfds and message queues. */
#include "preload/held/observers.h"
#include "preload/host/host.h"
#include "preload/linker/symbols.h"
#include "preload/process/program_threads.h"
#include "preload/process/start.h"
#include "scan/held/open_files.h"
#include "scan/held/unreported.h"
#include "scan/os/iovecs.h"

#include <fcntl.h>
#include <mqueue.h>
#include <sys/socket.h>
#include <sys/uio.h>

/* From here on, asking the kernel what the file is costs less than searching in vain. */
#define LONG_MESSAGE (16 * GL_KIB)

/* Less than the kernel charges a local socket for a message, beside its bytes. */
enum { SOCKET_OVERHEAD = 512 };

enum { PARTIAL_WORD = sizeof(uint64_t) - 1 };

/* How much of a message is copied at a time, to a stack that may be a small handler's. */
enum { STRIDE = 512 };

struct search {
    struct gl_held_update update;
    enum gl_held_kind kind; /* what the call implies, or GL_HELD_PIPE for any file */
    size_t bytes, unsearched;
    const void *address; /* of the receiver */
    size_t address_size;
    struct gl_stream_tail tail;
    struct gl_reader reader;
    bool identified, has_tail;
};

/* The last bytes written, by descriptor. Inverted, so that they keep no block. */
static _Atomic uint64_t tails[4096];

/* Once the receiver has a message, it may protect or unmap the buffer, and a write to /dev/null
 * succeeds whatever the address. So only the caller's frames, and blocks that the program has
 * never protected, are read without a system call. */
static bool is_trusted(uintptr_t address)
{
    gl_chunk_entry entry = gl_chunks_entry(&gl_heap.chunks, address);
    if (entry)
        return !(gl_load_relaxed(&gl_entry_span(entry)->flags) & GL_SPAN_PROTECTED);
    uintptr_t frame = (uintptr_t)__builtin_frame_address(0);
    return address >= frame && address < gl_end_of_stack(frame);
}

/* Leaves the update's words alone: this runs for every write. */
static void begin(struct search *search, const struct gl_held_call *call, enum gl_held_kind kind,
                  size_t bytes)
{
    search->update.message =
        (struct gl_message){.since = call->ticket->since, .label = (int)call->args[0]};
    search->update.verb = GL_UPDATE_SEND;
    search->update.count = 0;
    search->kind = kind;
    search->bytes = bytes;
    search->address = NULL;
    search->address_size = 0;
    search->reader = (struct gl_reader){.is_trusted = is_trusted};
    search->identified = search->has_tail = false;
}

static bool fetch(struct search *search, void *to, const void *from, size_t size)
{
    return gl_safe_read_some(&search->reader, to, (uintptr_t)from, size) == size;
}

static uint64_t hash_address(struct search *search)
{
    uint8_t address[sizeof(struct sockaddr_storage)];
    size_t size = gl_safe_read_some(&search->reader, address, (uintptr_t)search->address,
                                    gl_min(search->address_size, sizeof address));
    uint64_t hash = 0;
    for (size_t i = 0; i < size; i++)
        hash = gl_hash_pair(hash, address[i]);
    return hash;
}

static bool is_eventfd(int fd)
{
    enum gl_file_type type = gl_file_anonymous_type(fd);
    return type == GL_FILE_EVENTFD || type == GL_FILE_ANONYMOUS;
}

/* A descriptor that was a pipe or a socket last time is likely to be the same one again. Sockets
 * that are not local come back as GL_FILE_OTHER. */
static struct gl_file identify_file(int fd)
{
    static _Atomic uint64_t last_ids[1024];
    _Atomic uint64_t *slot = (size_t)fd < GL_COUNT(last_ids) ? &last_ids[fd] : NULL;
    uint64_t last_id = slot ? gl_load_relaxed(slot) : 0;
    struct gl_file file = last_id ? gl_file_identify_local(fd) : gl_file_identify(fd);
    if (file.type == GL_FILE_SOCKET && file.id != last_id && !gl_socket_is_local(fd))
        file.type = GL_FILE_OTHER;
    uint64_t id = file.type == GL_FILE_PIPE || file.type == GL_FILE_SOCKET ? file.id : 0;
    if (slot && id != last_id)
        gl_store_relaxed(slot, id);
    return file;
}

/* Leaves the source 0 for a file that gives nothing back to this process. */
static void identify(struct search *search)
{
    struct gl_message *message = &search->update.message;
    int fd = message->label;
    message->weight = 1;
    if (search->kind == GL_HELD_SYSV_QUEUE) {
        message->source = gl_source_of(search->kind, (uint64_t)fd);
        return;
    }
    struct gl_file file = identify_file(fd);
    /* Closed by another thread, just now. */
    if (file.type == GL_FILE_CLOSED || file.type == GL_FILE_UNKNOWN) {
        message->source = gl_source_of(GL_HELD_UNTRACKED, search->kind);
    } else if (search->kind == GL_HELD_POSIX_QUEUE) {
        message->source = gl_source_of(search->kind, file.id);
    } else if (file.type == GL_FILE_PIPE) {
        message->source = gl_source_of(search->kind, file.id);
        message->weight = search->bytes;
    } else if (file.type == GL_FILE_SOCKET) {
        message->source = gl_source_of(GL_HELD_SOCKET, file.id);
        message->weight = search->bytes + SOCKET_OVERHEAD;
        message->route = hash_address(search);
    } else if (file.type == GL_FILE_ANONYMOUS && is_eventfd(fd)) {
        message->source = gl_source_of(GL_HELD_EVENTFD, 0);
    }
}

static bool may_come_back(struct search *search)
{
    if (!search->identified && gl_held_may_post())
        identify(search);
    search->identified = true;
    return search->update.message.source != 0;
}

static void flush(struct search *search)
{
    if (!search->update.count)
        return;
    if (may_come_back(search))
        gl_held_post(&search->update);
    search->update.message.weight = 0;
    search->update.count = 0;
}

static bool keeps_a_block(uintptr_t word)
{
    struct gl_slot slots[2];
    for (unsigned i = gl_words_resolve(&gl_heap, word, slots); i-- > 0;)
        if (gl_slot_state(slots[i]) & GL_SLOT_ALLOCATED)
            return true;
    return false;
}

/* Searching costs time and, where faults are blocked, a small risk (is_trusted). It is left out
 * where a missed pointer only parks a block, and no report would call that block a leak. */
__attribute__((constructor)) static void configure(void)
{
    gl_held_set_filter(keeps_a_block);
    gl_ensure_started();
    gl_held_search_messages(gl_needs_exact_verdicts(&gl_options) || gl_options.control ||
                            gl_options.dump[0] || gl_is_imported("__lsan_do_leak_check") ||
                            gl_is_imported("__lsan_do_recoverable_leak_check"));
}

static void consider(void *context, uintptr_t at, uintptr_t word)
{
    (void)at;
    struct search *search = context;
    if (!keeps_a_block(word))
        return;
    search->update.words[search->update.count++] = word;
    if (search->update.count == GL_UPDATE_WORDS)
        flush(search);
}

static bool is_worth_searching(struct search *search)
{
    return search->bytes < LONG_MESSAGE || may_come_back(search);
}

/* The kernel took the first `sent` of `size` bytes, and perhaps the start of a pointer. */
static void search_buffer(struct search *search, const void *buffer, size_t size, size_t sent)
{
    size = gl_min(size, sent + PARTIAL_WORD);
    if (sent == 0 || !gl_held_searches_messages() || !is_worth_searching(search))
        return;
    /* A buffered writer may flush in the middle of a pointer, as a vector may split one. */
    _Atomic uint64_t *kept = &tails[(unsigned)search->update.message.label % GL_COUNT(tails)];
    if (!search->has_tail)
        search->tail.bytes = ~gl_load_relaxed(kept);
    search->has_tail = true;
    for (size_t at = 0, copied = STRIDE; at < sent && copied >= STRIDE; at += STRIDE) {
        char copy[STRIDE + PARTIAL_WORD];
        copied = gl_safe_read_some(&search->reader, copy, (uintptr_t)buffer + at,
                                   gl_min(size - at, sizeof copy));
        gl_straddling_words(&search->tail, copy, gl_min(gl_min(copied, STRIDE), sent - at),
                            consider, search);
        gl_message_words(copy, copied, consider, search);
    }
    gl_store_relaxed(kept, ~search->tail.bytes);
}

static void search_part(void *context, struct gl_range part)
{
    struct search *search = context;
    size_t size = part.end - part.start, sent = gl_min(size, search->unsearched);
    if (search->kind == GL_HELD_SPLICED && sent)
        consider(search, 0, part.start);
    search_buffer(search, (const void *)part.start, size, sent);
    search->unsearched -= sent;
}

static void search_vector(struct search *search, const struct iovec *parts, size_t count)
{
    search->unsearched = search->bytes;
    if (search->bytes && is_worth_searching(search))
        gl_iovecs_each(&search->reader, (uintptr_t)parts, gl_min(count, UIO_MAXIOV), search_part,
                       search);
    flush(search);
}

static void search_call(struct search *search, const struct gl_held_call *call)
{
    search_buffer(search, (const void *)call->args[1], (size_t)call->args[2], search->bytes);
    flush(search);
}

void gl_after_write(const struct gl_held_call *call)
{
    struct search search;
    begin(&search, call, GL_HELD_PIPE, (size_t)call->result);
    search_call(&search, call);
}

void gl_after_writev(const struct gl_held_call *call)
{
    struct search search;
    begin(&search, call, GL_HELD_PIPE, (size_t)call->result);
    search_vector(&search, (const struct iovec *)call->args[1], (unsigned)call->args[2]);
}

/* The pipe refers to the buffers' pages, so the buffers themselves are held too. */
void gl_after_vmsplice(const struct gl_held_call *call)
{
    if (!gl_held_may_record() ||
        (gl_sys(SYS_fcntl, call->args[0], F_GETFL) & O_ACCMODE) == O_RDONLY)
        return;
    struct search search;
    begin(&search, call, GL_HELD_SPLICED, (size_t)call->result);
    search.reader.is_trusted = NULL; /* this also runs where messages are not searched */
    search_vector(&search, (const struct iovec *)call->args[1], (size_t)call->args[2]);
}

void gl_before_splice(const struct gl_held_call *call)
{
    gl_held_expect_splice((int)call->args[2]);
}

void gl_before_tee(const struct gl_held_call *call)
{
    gl_held_expect_splice((int)call->args[1]);
}

void gl_after_sendto(const struct gl_held_call *call)
{
    struct search search;
    begin(&search, call, GL_HELD_SOCKET, (size_t)call->result);
    search.address = (const void *)call->args[4];
    search.address_size = (socklen_t)call->args[5];
    search_call(&search, call);
}

static void search_header(struct search *search, const struct msghdr *header)
{
    search->address = header->msg_name;
    search->address_size = header->msg_namelen;
    search_vector(search, header->msg_iov, header->msg_iovlen);
}

void gl_after_sendmsg(const struct gl_held_call *call)
{
    struct search search;
    struct msghdr header;
    begin(&search, call, GL_HELD_SOCKET, (size_t)call->result);
    if (fetch(&search, &header, (const void *)call->args[1], sizeof header))
        search_header(&search, &header);
}

void gl_after_sendmmsg(const struct gl_held_call *call)
{
    const struct mmsghdr *messages = (const struct mmsghdr *)call->args[1];
    for (long i = 0; i < call->result; i++) {
        struct search search;
        struct mmsghdr message;
        begin(&search, call, GL_HELD_SOCKET, 0);
        if (!fetch(&search, &message, &messages[i], sizeof message))
            return;
        search.bytes = message.msg_len;
        search_header(&search, &message.msg_hdr);
    }
}

/* A datagram socket can be connected again, while the last peer has yet to read. */
void gl_after_connect(const struct gl_held_call *call)
{
    sa_family_t family = AF_UNSPEC;
    if (gl_held_clock() && (socklen_t)call->args[2] >= sizeof family)
        gl_safe_read_some(&(struct gl_reader){.is_trusted = is_trusted}, &family,
                          (uintptr_t)call->args[1], sizeof family);
    if (family != AF_UNIX || !gl_held_may_post())
        return;
    gl_source socket = gl_source_of(GL_HELD_SOCKET, gl_file_identify((int)call->args[0]).id);
    gl_held_post(&(struct gl_held_update){{.source = socket}, .verb = GL_UPDATE_REROUTE});
}

void gl_after_mq_timedsend(const struct gl_held_call *call)
{
    struct search search;
    begin(&search, call, GL_HELD_POSIX_QUEUE, (size_t)call->args[2]);
    search.update.message.route = (unsigned)call->args[3];
    search_call(&search, call);
}

/* The last chance to ask: a closed queue may keep its messages, and be opened again. */
void gl_before_mq_close(int queue)
{
    uint64_t since = gl_held_clock();
    struct mq_attr state = {0};
    if (!since || !gl_held_searches_messages() || !gl_held_may_post() ||
        gl_sys(SYS_mq_getsetattr, queue, NULL, &state) < 0 || state.mq_curmsgs)
        return;
    gl_source source = gl_source_of(GL_HELD_POSIX_QUEUE, gl_file_identify(queue).id);
    gl_held_post(&(struct gl_held_update){{source, .since = since}, .verb = GL_UPDATE_EMPTY});
}

/* The type comes first, and may be a pointer as well. */
void gl_after_msgsnd(const struct gl_held_call *call)
{
    struct search search;
    begin(&search, call, GL_HELD_SYSV_QUEUE, sizeof(long) + (size_t)call->args[2]);
    fetch(&search, &search.update.message.route, (const void *)call->args[1], sizeof(long));
    search_buffer(&search, (const void *)call->args[1], search.bytes, search.bytes);
    flush(&search);
}
