// Keeps each request only in the user_data of a pending io_uring operation, as
// servers built on liburing do. liburing makes these system calls directly.
#include "case.h"
#include <linux/io_uring.h>
#include <poll.h>
#include <sys/syscall.h>

static struct io_uring_params params;
static int ring, ends[2];

static char *map_ring(size_t size, off_t part)
{
    char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, ring, part);
    CHECK(memory != MAP_FAILED);
    return memory;
}

static NOINLINE void submit(void)
{
    char *queue = map_ring(params.sq_off.array + CANARIES * sizeof(unsigned), IORING_OFF_SQ_RING);
    struct io_uring_sqe *entries = (void *)map_ring(CANARIES * sizeof *entries, IORING_OFF_SQES);
    for (size_t i = 0; i < CANARIES; i++) {
        entries[i] = (struct io_uring_sqe){
            .opcode = IORING_OP_POLL_ADD, .fd = ends[0], .poll_events = POLLIN};
        entries[i].user_data = (uintptr_t)stow(canary_new(i));
        ((unsigned *)(queue + params.sq_off.array))[i] = i;
    }
    __atomic_store_n((unsigned *)(queue + params.sq_off.tail), CANARIES, __ATOMIC_RELEASE);
    CHECK(syscall(SYS_io_uring_enter, ring, CANARIES, 0, 0, NULL, 0L) == CANARIES);
    memset(entries, 0, CANARIES * sizeof *entries); // later submissions would reuse them
}

int main(void)
{
    ring = (int)syscall(SYS_io_uring_setup, CANARIES, &params);
    if (ring < 0)
        skip("no io_uring");
    CHECK(pipe(ends) == 0);
    submit();
    scrub();
    churn(LEAK_BYTES);
    CHECK(write(ends[1], "x", 1) == 1);
    CHECK(TEMP_FAILURE_RETRY(syscall(SYS_io_uring_enter, ring, 0, CANARIES, IORING_ENTER_GETEVENTS,
                                     NULL, 0L)) == 0);
    struct io_uring_cqe *done;
    char *queue = map_ring(params.cq_off.cqes + CANARIES * sizeof *done, IORING_OFF_CQ_RING);
    wait_for((int *)(queue + params.cq_off.tail), CANARIES);
    done = (void *)(queue + params.cq_off.cqes);
    for (size_t i = 0; i < CANARIES; i++) {
        uint64_t *request = unstow((void *)(uintptr_t)done[i].user_data);
        CHECK_KEPT(~*request < CANARIES && canary_intact(request, ~*request));
    }
}
