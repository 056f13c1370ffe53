// A small io_uring that takes one request at a time.
#ifndef RING_H
#define RING_H

#include "channels.h"
#include <linux/io_uring.h>

static struct io_uring_params layout;
static int ring;
static char *queues;
static struct io_uring_sqe *entries;

static inline void map_ring(long fd)
{
    if (fd < 0 || !(layout.features & IORING_FEAT_SINGLE_MMAP))
        skip("no io_uring");
    ring = (int)fd;
    queues = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, ring, IORING_OFF_SQ_RING);
    entries = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, ring, IORING_OFF_SQES);
    CHECK(queues != MAP_FAILED && entries != MAP_FAILED);
    open_pipe();
}

static inline void open_ring(void)
{
    map_ring(syscall(SYS_io_uring_setup, BLOCKS, &layout));
}

static inline void close_ring(void)
{
    CHECK(munmap(queues, PAGE) == 0 && munmap(entries, PAGE) == 0 && close(ring) == 0);
}

static inline unsigned *field(unsigned offset)
{
    return (unsigned *)(queues + offset);
}

static inline void submit(struct io_uring_sqe entry, bool unseen)
{
    entries[0] = entry;
    increment((int *)field(layout.sq_off.tail));
    CHECK((unseen ? inline_syscall(SYS_io_uring_enter, ring, 1, 0, 0)
                  : syscall(SYS_io_uring_enter, ring, 1, 0, 0, NULL, 0L)) == 1);
    memset(entries, 0, sizeof *entries);
}

struct completion {
    uint64_t user_data;
    int res;
};

static inline struct completion next_completion(void)
{
    while (*(volatile unsigned *)field(layout.cq_off.tail) == *field(layout.cq_off.head))
        CHECK(syscall(SYS_io_uring_enter, ring, 0, 1, IORING_ENTER_GETEVENTS, NULL, 0L) == 0);
    struct io_uring_cqe *slot = (struct io_uring_cqe *)field(layout.cq_off.cqes);
    slot += *field(layout.cq_off.head) & (layout.cq_entries - 1);
    struct completion done = {slot->user_data, slot->res};
    slot->user_data = 0;
    increment((int *)field(layout.cq_off.head));
    return done;
}

#endif
