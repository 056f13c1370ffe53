#include "scan/held/aio.h"

#include "scan/held/payload.h"
#include "scan/held/pins.h"
#include "scan/held/updates.h"
#include "scan/os/safe_read.h"

#include <linux/aio_abi.h>

/* What a context's id points to. */
struct aio_ring {
    uint32_t id, length;
    _Atomic uint32_t head, tail;
    uint32_t magic, compatible_features, incompatible_features, header_bytes;
    struct io_event events[];
};

#define AIO_RING_MAGIC 0xa10a10a1

enum context_state { OPEN, CLOSING, CLOSED };

struct context {
    struct gl_key key;  /* the id */
    uint32_t harvested; /* the ring's tail when it was last read */
    enum context_state state;
};

static struct gl_table contexts = {.item_size = sizeof(struct context)};

static struct context *find_context(uintptr_t id)
{
    GL_CHECK("lock.held", gl_held_is_locked());
    return gl_table_find(&contexts, (struct gl_key){id, 0});
}

static gl_source results_of(uintptr_t context)
{
    return gl_source_of(GL_HELD_AIO_RESULT, context);
}

static gl_source request_of(uintptr_t context, uint64_t iocb, uint64_t data)
{
    return gl_source_of(GL_HELD_AIO_REQUEST, gl_hash_pair(gl_hash_pair(context, iocb), data));
}

static const struct aio_ring *ring_of(const struct context *context)
{
    const struct aio_ring *ring = (const struct aio_ring *)context->key.first;
    bool usable = context->state == OPEN && gl_is_readable(context->key.first, sizeof *ring) &&
                  ring->magic == AIO_RING_MAGIC && !ring->incompatible_features;
    return usable ? ring : NULL;
}

static void hold_result(struct gl_ledger *ledger, uintptr_t context, const struct io_event *event)
{
    struct gl_channel *results = gl_ledger_open(ledger, results_of(context), -1);
    gl_ledger_hold(ledger, results, event->obj);
    gl_ledger_hold(ledger, results, event->data);
}

/* The ring has room for all requests in flight, so doing this before each submission is enough. */
static void harvest(struct gl_ledger *ledger, struct context *context, const struct aio_ring *ring)
{
    uint32_t length = ring->length, head = ring->head % length, tail = ring->tail % length;
    uint32_t unreaped = (tail + length - head) % length;
    for (uint32_t i = context->harvested; i != tail; i = (i + 1) % length) {
        struct io_event event = ring->events[i];
        if ((tail + length - i) % length <= unreaped)
            hold_result(ledger, context->key.first, &event);
        gl_ledger_complete(ledger, request_of(context->key.first, event.obj, event.data));
    }
    context->harvested = tail;
}

void gl_aio_created(struct gl_ledger *ledger, uintptr_t context)
{
    GL_CHECK_LOCKED(&ledger->lock);
    struct context *created = gl_table_add(&contexts, (struct gl_key){context, 0});
    if (created)
        *created = (struct context){.key = created->key};
    else
        ledger->lost = true;
}

bool gl_aio_is_known(uintptr_t context)
{
    return find_context(context) != NULL;
}

static bool read_request(uintptr_t requests, size_t index, uintptr_t *address, struct iocb *iocb)
{
    return gl_safe_read(address, requests + index * sizeof *address, sizeof *address) &&
           gl_safe_read(iocb, *address, sizeof *iocb);
}

static void record_buffers(struct gl_ledger *ledger, struct gl_channel *request,
                           const struct iocb *iocb)
{
    unsigned opcode = iocb->aio_lio_opcode;
    int fd = (int)iocb->aio_fildes;
    struct gl_buffers buffers = {iocb->aio_buf, iocb->aio_nbytes,
                                 opcode == IOCB_CMD_PREADV || opcode == IOCB_CMD_PWRITEV};
    if (buffers.is_vector)
        gl_hold_buffers(ledger, request, buffers);
    if ((opcode == IOCB_CMD_PREAD || opcode == IOCB_CMD_PREADV) && gl_reads_directly(fd))
        gl_pins_add(ledger, request, buffers);
    if (opcode == IOCB_CMD_PWRITE || opcode == IOCB_CMD_PWRITEV)
        gl_hold_payload(ledger, request, fd, buffers);
}

size_t gl_aio_submit(struct gl_ledger *ledger, uintptr_t context, uintptr_t requests, size_t count)
{
    struct context *known = find_context(context);
    if (!known)
        return 0; /* a bad id, or gl_held_check_mapping objects to its ring */
    const struct aio_ring *ring = ring_of(known);
    if (ring) {
        harvest(ledger, known, ring);
        count = gl_min(count, ring->length);
    }
    uintptr_t address;
    struct iocb iocb;
    size_t done = 0;
    for (; done < count && read_request(requests, done, &address, &iocb); done++) {
        struct gl_channel *request =
            gl_ledger_request(ledger, request_of(context, address, iocb.aio_data),
                              results_of(context), (int)iocb.aio_fildes);
        gl_ledger_hold(ledger, request, address);
        gl_ledger_hold(ledger, request, iocb.aio_data);
        gl_ledger_hold(ledger, request, iocb.aio_buf);
        record_buffers(ledger, request, &iocb);
    }
    return done;
}

void gl_aio_withdraw(struct gl_ledger *ledger, uintptr_t context, uintptr_t requests, size_t count)
{
    uintptr_t address;
    struct iocb iocb;
    for (size_t i = 0; i < count && read_request(requests, i, &address, &iocb); i++)
        gl_ledger_complete(ledger, request_of(context, address, iocb.aio_data));
}

void gl_aio_closing(uintptr_t context)
{
    struct context *known = find_context(context);
    if (known)
        known->state = CLOSING;
}

static bool is_not_closed(void *item, void *unused)
{
    (void)unused;
    return ((const struct context *)item)->state != CLOSED;
}

static void close_context(struct gl_ledger *ledger, struct context *context)
{
    context->state = CLOSED;
    gl_ledger_close(ledger, results_of(context->key.first));
    gl_ledger_close_owned(ledger, results_of(context->key.first));
}

void gl_aio_closed(struct gl_ledger *ledger, uintptr_t context)
{
    struct context *known = find_context(context);
    if (known && known->state == CLOSING) /* else a new context has its address already */
        close_context(ledger, known);
    gl_table_sweep(&contexts, is_not_closed, NULL);
}

void gl_aio_refresh(struct gl_ledger *ledger)
{
    GL_CHECK_LOCKED(&ledger->lock);
    size_t cursor = 0;
    for (struct context *context; (context = gl_table_next(&contexts, &cursor));) {
        const struct aio_ring *ring = ring_of(context);
        if (!ring)
            continue;
        harvest(ledger, context, ring);
        gl_ledger_close(ledger, results_of(context->key.first));
        uint32_t length = ring->length, head = ring->head % length, tail = ring->tail % length;
        for (uint32_t i = head; i != tail; i = (i + 1) % length)
            hold_result(ledger, context->key.first, &ring->events[i]);
    }
}

void gl_aio_forget(struct gl_ledger *ledger)
{
    GL_CHECK_LOCKED(&ledger->lock);
    size_t cursor = 0;
    for (struct context *context; (context = gl_table_next(&contexts, &cursor));) {
        close_context(ledger, context);
        context->state = CLOSING; /* its ring is still mapped */
    }
}
