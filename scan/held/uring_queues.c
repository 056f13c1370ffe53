#include "scan/held/uring_queues.h"

#include "scan/held/payload.h"
#include "scan/held/pins.h"
#include "scan/held/updates.h"
#include "scan/os/program_flags.h"
#include "scan/os/safe_read.h"

#include <sys/socket.h>

/* Newer than some of the headers that gleaner builds with. */
enum {
    SETUP_SQE128 = 1 << 10,
    SETUP_CQE32 = 1 << 11,
    SETUP_NO_MMAP = 1 << 14,
    SETUP_REGISTERED_FD_ONLY = 1 << 15,
    SETUP_NO_SQARRAY = 1 << 16,
    SETUP_KNOWN = (1 << 18) - 1,
    SQE_SKIPS_COMPLETION = 1 << 6,
    RECEIVES_INTO_FIXED_BUFFER = 1 << 2,
    CQE_MORE = 1 << 1,
    OP_MSG_RING = 40,
    OP_SENDMSG_ZC = 48,
    OP_READV_FIXED = 60,
    OP_WRITEV_FIXED = 61,
    REGISTER_FILES2 = 13,
    REGISTER_FILES_UPDATE2 = 14,
    REGISTER_BUFFERS2 = 15,
    REGISTER_BUFFERS_UPDATE = 16,
    REGISTER_PBUF_RING = 22,
    REGISTER_CLONE_BUFFERS = 30,
    REGISTER_SEND_MSG_RING = 31,
    REGISTER_RESIZE_RINGS = 33,
    REGISTER_QUERY = 35,
    SQE_ADDR3_WORD = 6,
};

const char *gl_ring_objection(const struct io_uring_params *parameters)
{
    if (parameters->flags & IORING_SETUP_SQPOLL)
        return "the kernel polls an io_uring for requests, so they cannot be seen";
    if (parameters->flags & (SETUP_NO_MMAP | SETUP_REGISTERED_FD_ONLY | ~(unsigned)SETUP_KNOWN))
        return "an io_uring has a layout that gleaner cannot follow";
    return NULL;
}

static size_t entry_bytes(const struct gl_ring *ring)
{
    return sizeof(struct io_uring_sqe) * (ring->parameters.flags & SETUP_SQE128 ? 2 : 1);
}

static size_t completion_bytes(const struct gl_ring *ring)
{
    return sizeof(struct io_uring_cqe) * (ring->parameters.flags & SETUP_CQE32 ? 2 : 1);
}

struct gl_ring_view gl_ring_sizes(const struct gl_ring *ring)
{
    const struct io_uring_params *layout = &ring->parameters;
    size_t array_end = layout->sq_off.array + layout->sq_entries * sizeof(uint32_t);
    return (struct gl_ring_view){
        .submissions = layout->flags & SETUP_NO_SQARRAY ? layout->cq_off.cqes : array_end,
        .entries = layout->sq_entries * entry_bytes(ring),
        .completions = layout->cq_off.cqes + layout->cq_entries * completion_bytes(ring),
    };
}

static uint32_t load(uintptr_t part, size_t offset)
{
    return atomic_load_explicit((_Atomic uint32_t *)(part + offset), memory_order_acquire);
}

static gl_source request_of(const struct gl_ring *ring, uint64_t user_data)
{
    return gl_source_of(GL_HELD_RING_REQUEST, gl_hash_pair(ring->key.first, user_data));
}

static struct gl_channel *open_part(struct gl_ledger *ledger, const struct gl_ring *ring,
                                    enum gl_held_kind kind)
{
    return gl_ledger_open(ledger, gl_ring_source(ring, kind), ring->fd);
}

static struct gl_channel *begin_request(struct gl_ledger *ledger, const struct gl_ring *ring,
                                        uint64_t user_data)
{
    return gl_ledger_request(ledger, request_of(ring, user_data),
                             gl_ring_source(ring, GL_HELD_RING_RESULT), ring->fd);
}

/* ---- Submissions ---- */

/* Returns the buffers, if the request has any. */
static struct gl_buffers hold_arguments(struct gl_ledger *ledger, struct gl_channel *channel,
                                        const struct io_uring_sqe *entry)
{
    gl_ledger_hold(ledger, channel, entry->addr);
    gl_ledger_hold(ledger, channel, entry->off);
    gl_ledger_hold(ledger, channel, gl_load_word((uintptr_t)entry + SQE_ADDR3_WORD * 8));
    struct gl_buffers buffers = {entry->addr, entry->len, true};
    struct msghdr header;
    switch (entry->opcode) {
    case IORING_OP_READV:
    case IORING_OP_WRITEV:
    case OP_READV_FIXED:
    case OP_WRITEV_FIXED:
        break;
    case IORING_OP_SENDMSG:
    case IORING_OP_RECVMSG:
    case OP_SENDMSG_ZC:
        if (!gl_safe_read(&header, entry->addr, sizeof header))
            return (struct gl_buffers){0};
        gl_ledger_hold(ledger, channel, (uintptr_t)header.msg_name);
        gl_ledger_hold(ledger, channel, (uintptr_t)header.msg_control);
        buffers = (struct gl_buffers){(uintptr_t)header.msg_iov, header.msg_iovlen, true};
        break;
    default:
        return (struct gl_buffers){entry->addr, entry->len, false};
    }
    gl_hold_buffers(ledger, channel, buffers);
    return buffers;
}

static bool fills_pinned_pages(const struct io_uring_sqe *entry)
{
    switch (entry->opcode) {
    case IORING_OP_READ_FIXED:
    case OP_READV_FIXED:
        return true;
    case IORING_OP_RECV:
        return entry->ioprio & RECEIVES_INTO_FIXED_BUFFER;
    case IORING_OP_READ:
    case IORING_OP_READV: /* a registered file cannot be asked */
        return entry->flags & IOSQE_FIXED_FILE || gl_reads_directly(entry->fd);
    default:
        return false;
    }
}

/* Local sockets refuse the zero-copy kinds. */
static bool sends(const struct io_uring_sqe *entry)
{
    switch (entry->opcode) {
    case IORING_OP_WRITE:
    case IORING_OP_WRITEV:
    case IORING_OP_WRITE_FIXED:
    case OP_WRITEV_FIXED:
    case IORING_OP_SEND:
    case IORING_OP_SENDMSG:
        return true;
    default:
        return false;
    }
}

/* Whether the kernel keeps an argument after the request's own completion. */
static bool outlives_completion(const struct io_uring_sqe *entry)
{
    return entry->opcode == IORING_OP_PROVIDE_BUFFERS || entry->opcode == OP_MSG_RING ||
           (entry->opcode == IORING_OP_POLL_REMOVE && entry->len != 0);
}

static void record_entry(struct gl_ledger *ledger, const struct gl_ring *ring,
                         const struct io_uring_sqe *entry)
{
    struct gl_channel *channel = entry->flags & SQE_SKIPS_COMPLETION
                                     ? open_part(ledger, ring, GL_HELD_RING_RESOURCE)
                                     : begin_request(ledger, ring, entry->user_data);
    gl_ledger_hold(ledger, channel, entry->user_data);
    if (outlives_completion(entry))
        channel = open_part(ledger, ring, GL_HELD_RING_RESOURCE);
    struct gl_buffers buffers = hold_arguments(ledger, channel, entry);
    if (fills_pinned_pages(entry))
        gl_pins_add(ledger, channel, buffers);
    else if (sends(entry) && !(entry->flags & IOSQE_FIXED_FILE))
        gl_hold_payload(ledger, channel, entry->fd, buffers);
    else if (entry->opcode == IORING_OP_SPLICE || entry->opcode == IORING_OP_TEE)
        gl_held_expect_splice(entry->flags & IOSQE_FIXED_FILE ? -1 : entry->fd);
}

bool gl_ring_was_bypassed(const struct gl_ring *ring, uintptr_t submissions)
{
    return (int32_t)(load(submissions, ring->parameters.sq_off.head) - ring->recorded) > 0;
}

bool gl_ring_record(struct gl_ledger *ledger, struct gl_ring *ring)
{
    GL_CHECK_LOCKED(&ledger->lock);
    const struct io_uring_params *layout = &ring->parameters;
    uint32_t tail = load(ring->view.submissions, layout->sq_off.tail);
    if (tail - ring->recorded > layout->sq_entries)
        return false;
    for (; ring->recorded != tail; ring->recorded++) {
        uint32_t index = ring->recorded & (layout->sq_entries - 1);
        if (!(layout->flags & SETUP_NO_SQARRAY))
            index = load(ring->view.submissions, layout->sq_off.array + index * sizeof index);
        uintptr_t entry = ring->view.entries + index * entry_bytes(ring);
        if (index < layout->sq_entries)
            record_entry(ledger, ring, (const struct io_uring_sqe *)entry);
    }
    return true;
}

/* ---- Completions ---- */

static struct io_uring_cqe completion_at(const struct gl_ring *ring, uintptr_t completions,
                                         uint32_t position)
{
    size_t index = position & (ring->parameters.cq_entries - 1);
    struct io_uring_cqe completion;
    uintptr_t first = completions + ring->parameters.cq_off.cqes;
    memcpy(&completion, (const void *)(first + index * completion_bytes(ring)), sizeof completion);
    atomic_thread_fence(memory_order_acquire); /* the caller then checks that it was not reused */
    return completion;
}

static void hold_result(struct gl_ledger *ledger, const struct gl_ring *ring, uint64_t user_data)
{
    if (gl_may_point_to_heap(user_data))
        gl_ledger_hold(ledger, open_part(ledger, ring, GL_HELD_RING_RESULT), user_data);
}

void gl_ring_harvest(struct gl_ledger *ledger, struct gl_ring *ring, uintptr_t completions)
{
    GL_CHECK_LOCKED(&ledger->lock);
    const struct io_uring_params *layout = &ring->parameters;
    uint32_t tail = load(completions, layout->cq_off.tail);
    if (tail - ring->harvested > layout->cq_entries)
        ring->harvested = tail - layout->cq_entries; /* the overwritten ones stay held */
    for (; ring->harvested != tail; ring->harvested++) {
        struct io_uring_cqe completion = completion_at(ring, completions, ring->harvested);
        if ((int32_t)(ring->harvested - load(completions, layout->cq_off.head)) >= 0)
            hold_result(ledger, ring, completion.user_data);
        else if (load(completions, layout->cq_off.tail) - ring->harvested > layout->cq_entries)
            continue;
        if (!(completion.flags & CQE_MORE))
            gl_ledger_complete(ledger, request_of(ring, completion.user_data));
    }
}

void gl_ring_renew_results(struct gl_ledger *ledger, struct gl_ring *ring, uintptr_t completions)
{
    const struct io_uring_params *layout = &ring->parameters;
    gl_ledger_close(ledger, gl_ring_source(ring, GL_HELD_RING_RESULT));
    uint32_t head = load(completions, layout->cq_off.head);
    size_t waiting = gl_min(load(completions, layout->cq_off.tail) - head, layout->cq_entries);
    for (uint32_t i = 0; i < waiting; i++)
        hold_result(ledger, ring, completion_at(ring, completions, head + i).user_data);
}

/* ---- Resources ---- */

/* What io_uring_rsrc_register and io_uring_rsrc_update2 both have, in different orders. */
struct resources {
    uintptr_t items, tags;
    uint32_t count;
};

static struct resources read_resources(uintptr_t argument, bool update)
{
    const uint64_t *words = (const uint64_t *)argument;
    return update ? (struct resources){words[1], words[2], (uint32_t)words[3]}
                  : (struct resources){words[2], words[3], (uint32_t)words[0]};
}

/* A tag comes back as a completion's user_data, once its file or buffer is unregistered. */
static void hold_tags(struct gl_ledger *ledger, const struct gl_ring *ring,
                      struct resources resources)
{
    uint64_t tag;
    for (size_t i = 0;
         i < resources.count && gl_safe_read(&tag, resources.tags + i * sizeof tag, sizeof tag);
         i++)
        if (tag)
            gl_ledger_hold(ledger, begin_request(ledger, ring, tag), tag);
}

static void hold_registered(struct gl_ledger *ledger, const struct gl_ring *ring, uintptr_t iovecs,
                            size_t count)
{
    gl_hold_buffers(ledger, open_part(ledger, ring, GL_HELD_RING_BUFFERS),
                    (struct gl_buffers){iovecs, count, true});
}

void gl_ring_register(struct gl_ledger *ledger, struct gl_ring *ring, unsigned opcode,
                      uintptr_t argument, unsigned count)
{
    GL_CHECK_LOCKED(&ledger->lock);
    struct resources resources;
    switch (opcode) {
    case IORING_REGISTER_BUFFERS:
        hold_registered(ledger, ring, argument, count);
        break;
    case IORING_UNREGISTER_BUFFERS:
        gl_ledger_close(ledger, gl_ring_source(ring, GL_HELD_RING_BUFFERS));
        break;
    case REGISTER_BUFFERS2:
    case REGISTER_BUFFERS_UPDATE:
        resources = read_resources(argument, opcode == REGISTER_BUFFERS_UPDATE);
        hold_registered(ledger, ring, resources.items, resources.count);
        hold_tags(ledger, ring, resources);
        break;
    case REGISTER_FILES2:
    case REGISTER_FILES_UPDATE2:
        hold_tags(ledger, ring, read_resources(argument, opcode == REGISTER_FILES_UPDATE2));
        break;
    case REGISTER_PBUF_RING:
        gl_unseen_writer = "an io_uring picks its buffers by itself";
        gl_ledger_hold(ledger, open_part(ledger, ring, GL_HELD_RING_RESOURCE),
                       gl_load_word(argument));
        break;
    case REGISTER_RESIZE_RINGS:
        ring->objection = "an io_uring was resized, so its requests cannot be seen";
        break;
    default: /* the newer kinds share a ring's buffers, or pin regions of their own */
        if (opcode >= REGISTER_CLONE_BUFFERS && opcode != REGISTER_SEND_MSG_RING &&
            opcode != REGISTER_QUERY)
            gl_unseen_writer = "an io_uring has buffers that gleaner cannot follow";
        break;
    }
}

void gl_ring_close(struct gl_ledger *ledger, const struct gl_ring *ring)
{
    gl_ledger_close_owned(ledger, gl_ring_source(ring, GL_HELD_RING_RESULT));
    gl_ledger_close(ledger, gl_ring_source(ring, GL_HELD_RING_RESULT));
    gl_ledger_close(ledger, gl_ring_source(ring, GL_HELD_RING_RESOURCE));
    gl_ledger_close(ledger, gl_ring_source(ring, GL_HELD_RING_BUFFERS));
}
