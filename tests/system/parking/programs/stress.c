// stress CYCLES KIND...: threads use heap buffers in the named ways and check every byte, while the
// main thread asks for cycles. For a library that evicts live blocks.
#include "parked.h"
#include <linux/aio_abi.h>
#include <linux/futex.h>
#include <linux/io_uring.h>
#include <sys/socket.h>
#include <sys/uio.h>

enum { BUFFERS = 6, MOST_WORKERS = 16, LEAST_STEPS = BUFFERS };

// Whenever its lock is free, a buffer holds the pattern of its seed.
struct buffer {
    pthread_mutex_t lock;
    char *bytes;
    size_t size;
    uint64_t seed;
};

static struct buffer buffers[MOST_WORKERS][BUFFERS];
static volatile int stopping, warmed_up;

static uint64_t draw(void)
{
    static uint64_t turn;
    return hash(__atomic_fetch_add(&turn, 1, __ATOMIC_RELAXED));
}

// Mostly short, and now and then for many cycles.
static void nap(void)
{
    CHECK(usleep(draw() % (draw() % 4 ? 5000 : 120000)) == 0);
}

static size_t draw_size(void)
{
    return PAGE * (1 + draw() % (draw() % 2 ? 8 : 96));
}

static void check(const struct buffer *buffer)
{
    CHECK(pattern_intact(buffer->bytes, buffer->size, buffer->seed));
}

static void refill(struct buffer *buffer)
{
    buffer->seed = draw();
    pattern_fill(buffer->bytes, buffer->size, buffer->seed);
}

static void create(struct buffer *buffer)
{
    buffer->size = draw_size();
    buffer->bytes = allocate_pages(buffer->size);
    refill(buffer);
}

// Gives the buffer a new seed, and returns a block with the bytes that are to arrive in it.
static char *expect_new_contents(struct buffer *buffer)
{
    buffer->seed = draw();
    return pattern_fill(allocate_pages(buffer->size), buffer->size, buffer->seed);
}

// ---- Memory ----

// One store at a time, so that a single lost one shows.
static void count_up(struct buffer *buffer)
{
    volatile uint64_t *word = (uint64_t *)buffer->bytes + draw() % (buffer->size / 8);
    uint64_t first = *word;
    for (uint64_t i = 0; i < 64; i++) {
        CHECK((*word)++ == first + i);
        CHECK(usleep(draw() % 300) == 0);
    }
    *word -= 64;
}

static void replace(struct buffer *buffer)
{
    size_t size = draw_size();
    char *moved = realloc(buffer->bytes, size);
    CHECK(moved && pattern_intact(moved, size < buffer->size ? size : buffer->size, buffer->seed));
    nap();
    free(moved);
    char *zeroes = escape(calloc(1, size));
    nap();
    CHECK(zeroes && is_filled(zeroes, 0, size));
    free(zeroes);
    create(buffer);
}

static void drop_pages(struct buffer *buffer)
{
    CHECK(madvise(buffer->bytes, buffer->size, MADV_DONTNEED) == 0);
    nap();
    CHECK(is_filled(buffer->bytes, 0, buffer->size));
    refill(buffer);
}

static void protect(struct buffer *buffer)
{
    CHECK(mprotect(buffer->bytes, buffer->size, draw() % 2 ? PROT_READ : PROT_NONE) == 0);
    nap();
    CHECK(syscall(SYS_getcwd, buffer->bytes, buffer->size) == -1 && errno == EFAULT);
    CHECK(mprotect(buffer->bytes, buffer->size, PROT_READ | PROT_WRITE) == 0);
}

static __thread struct buffer *volatile signalled;

static void on_signal(int number)
{
    check(signalled);
    pattern_fill(signalled->bytes, signalled->size, ++signalled->seed);
    signalled = NULL;
}

static void *signal_later(void *thread)
{
    nap();
    CHECK(pthread_kill((pthread_t)thread, SIGUSR1) == 0);
    return NULL;
}

static void take_signal(struct buffer *buffer)
{
    signalled = buffer;
    join_thread(start_thread(signal_later, (void *)pthread_self()));
    while (signalled)
        sched_yield();
}

// The child checks each buffer that was at rest, overwrites it, and parks on its own.
static void fork_and_check(struct buffer *own)
{
    struct buffer *resting[MOST_WORKERS * BUFFERS] = {own};
    size_t count = 1;
    for (size_t i = 0; i < COUNT(resting); i++) {
        struct buffer *buffer = &buffers[i / BUFFERS][i % BUFFERS];
        if (buffer->size && pthread_mutex_trylock(&buffer->lock) == 0)
            resting[count++] = buffer;
    }
    pid_t child = fork();
    if (child == 0) {
        nap();
        for (size_t i = 0; i < count; i++) {
            check(resting[i]);
            refill(resting[i]);
        }
        gleaner_collect();
        for (size_t i = 0; i < count; i++)
            check(resting[i]);
        _exit(0);
    }
    for (size_t i = 1; i < count; i++)
        pthread_mutex_unlock(&resting[i]->lock);
    CHECK(wait_status(child) == 0);
}

// ---- Calls that sleep ----

enum style { PLAIN, VECTOR, MESSAGE };

struct end {
    int fd;
    enum style style;
    bool sends;
    char *bytes;
    size_t size;
};

// The vector is in the heap, so no register of a sleeping thread points to the bytes.
static ssize_t move_some(const struct end *end, size_t done)
{
    char *start = end->bytes + done;
    size_t size = end->size - done;
    if (end->style == PLAIN)
        return end->sends ? write(end->fd, start, size) : read(end->fd, start, size);
    struct iovec *halves = allocate(2 * sizeof *halves);
    halves[0] = (struct iovec){start, size / 2};
    halves[1] = (struct iovec){start + size / 2, size - size / 2};
    struct msghdr message = {.msg_iov = halves, .msg_iovlen = 2};
    ssize_t moved;
    if (end->style == VECTOR)
        moved = end->sends ? writev(end->fd, halves, 2) : readv(end->fd, halves, 2);
    else if (end->sends)
        moved = sendmsg(end->fd, &message, 0);
    else
        moved = recvmsg(end->fd, &message, MSG_WAITALL);
    free(halves);
    return moved;
}

static void *move_all(void *argument)
{
    const struct end *end = argument;
    nap();
    for (size_t done = 0; done < end->size;) {
        ssize_t moved = move_some(end, done);
        CHECK(moved > 0);
        done += (size_t)moved;
        CHECK(done == end->size || (!end->sends && end->style != MESSAGE));
    }
    CHECK(close(end->fd) == 0);
    return NULL;
}

static void transfer(struct buffer *buffer, enum style style)
{
    int ends[2];
    if (style == MESSAGE || draw() % 2)
        CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    else
        CHECK(pipe(ends) == 0);
    struct end sender = {ends[1], style, true, expect_new_contents(buffer), buffer->size};
    pthread_t thread = start_thread(move_all, &sender);
    move_all(&(struct end){ends[0], style, false, buffer->bytes, buffer->size});
    join_thread(thread);
    free(sender.bytes);
}

static void transfer_plainly(struct buffer *buffer)
{
    transfer(buffer, PLAIN);
}

static void transfer_vectors(struct buffer *buffer)
{
    transfer(buffer, VECTOR);
}

static void transfer_messages(struct buffer *buffer)
{
    transfer(buffer, MESSAGE);
}

struct waiter {
    uint32_t *word, asleep;
    int flags;
};

static void *wake_later(void *argument)
{
    const struct waiter *waiter = argument;
    nap();
    __atomic_store_n(waiter->word, ~waiter->asleep, __ATOMIC_RELEASE);
    CHECK(syscall(SYS_futex, waiter->word, FUTEX_WAKE | waiter->flags, 1) >= 0);
    return NULL;
}

// A lost wake-up shows as a hang.
static void wait_on_futex(struct buffer *buffer)
{
    uint32_t *word = (uint32_t *)buffer->bytes;
    struct waiter waiter = {word, *word, draw() % 2 ? FUTEX_PRIVATE_FLAG : 0};
    pthread_t thread = start_thread(wake_later, &waiter);
    do
        CHECK(syscall(SYS_futex, word, FUTEX_WAIT | waiter.flags, waiter.asleep, NULL) == 0 ||
              errno == EAGAIN);
    while (__atomic_load_n(word, __ATOMIC_ACQUIRE) == waiter.asleep);
    join_thread(thread);
    *word = ~*word;
}

// ---- Writers that no pause stops ----

// A file in the working directory, with the buffer's next contents.
static int open_direct(struct buffer *buffer)
{
    int file = open(".", O_TMPFILE | O_RDWR | O_DIRECT, 0600);
    if (file < 0)
        skip("no O_DIRECT");
    char *contents = expect_new_contents(buffer);
    CHECK(write(file, contents, buffer->size) == (ssize_t)buffer->size);
    free(contents);
    return file;
}

static void read_direct(struct buffer *buffer)
{
    int file = open_direct(buffer);
    CHECK(pread(file, buffer->bytes, buffer->size, 0) == (ssize_t)buffer->size && close(file) == 0);
}

static void read_by_aio(struct buffer *buffer)
{
    static __thread aio_context_t context;
    if (!context && syscall(SYS_io_setup, 1, &context) < 0)
        skip("no AIO");
    struct iocb request = {.aio_lio_opcode = IOCB_CMD_PREAD,
                           .aio_fildes = open_direct(buffer),
                           .aio_buf = (uintptr_t)buffer->bytes,
                           .aio_nbytes = buffer->size};
    struct io_event event;
    CHECK(syscall(SYS_io_submit, context, 1, (struct iocb *[]){&request}) == 1);
    nap();
    CHECK(syscall(SYS_io_getevents, context, 1, 1, &event, NULL) == 1);
    CHECK(event.res == (ssize_t)buffer->size && close((int)request.aio_fildes) == 0);
}

static __thread struct {
    int fd;
    struct io_uring_params layout;
    char *queues;
    struct io_uring_sqe *entry;
} ring;

static unsigned *ring_field(size_t offset)
{
    return (unsigned *)(ring.queues + offset);
}

static void ring_submit_read(int file, const struct buffer *buffer, int opcode)
{
    *ring.entry = (struct io_uring_sqe){
        .opcode = opcode, .fd = file, .addr = (uintptr_t)buffer->bytes, .len = buffer->size};
    __atomic_fetch_add(ring_field(ring.layout.sq_off.tail), 1, __ATOMIC_RELEASE);
    CHECK(syscall(SYS_io_uring_enter, ring.fd, 1, 0, 0, NULL, 0L) == 1);
    memset(ring.entry, 0, sizeof *ring.entry);
}

static size_t ring_result(void)
{
    CHECK(syscall(SYS_io_uring_enter, ring.fd, 0, 1, IORING_ENTER_GETEVENTS, NULL, 0L) == 0);
    unsigned *head = ring_field(ring.layout.cq_off.head);
    struct io_uring_cqe *results = (void *)ring_field(ring.layout.cq_off.cqes);
    size_t result = results[*head % ring.layout.cq_entries].res;
    __atomic_fetch_add(head, 1, __ATOMIC_RELEASE);
    return result;
}

static void ring_open(void)
{
    const int writable = PROT_READ | PROT_WRITE;
    if (ring.queues)
        return;
    ring.fd = (int)syscall(SYS_io_uring_setup, 1, &ring.layout);
    if (ring.fd < 0)
        skip("no io_uring");
    ring.queues = mmap(NULL, PAGE, writable, MAP_SHARED, ring.fd, IORING_OFF_SQ_RING);
    ring.entry = mmap(NULL, PAGE, writable, MAP_SHARED, ring.fd, IORING_OFF_SQES);
    CHECK(ring.queues != MAP_FAILED && ring.entry != MAP_FAILED);
}

static void read_by_ring(struct buffer *buffer)
{
    ring_open();
    int file = open_direct(buffer);
    ring_submit_read(file, buffer, IORING_OP_READ);
    nap();
    CHECK(ring_result() == buffer->size && close(file) == 0);
}

// Pinning the ballast takes milliseconds, so pauses often begin just as the call returns.
static void ring_register(const struct buffer *buffer)
{
    const size_t size = 6 * MIB;
    void *ballast = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    struct iovec pages[] = {{buffer->bytes, buffer->size}, {ballast, size}};
    CHECK(syscall(SYS_io_uring_register, ring.fd, IORING_REGISTER_BUFFERS, pages, 2) == 0);
    CHECK(munmap(ballast, size) == 0);
}

// The request waits for a pipe. Registered pages are pinned all that time.
static void await_by_ring(struct buffer *buffer, bool fixed)
{
    int ends[2];
    ring_open();
    CHECK(pipe(ends) == 0 && fcntl(ends[1], F_SETPIPE_SZ, buffer->size) > 0);
    if (fixed)
        ring_register(buffer);
    ring_submit_read(ends[0], buffer, fixed ? IORING_OP_READ_FIXED : IORING_OP_READ);
    char *contents = expect_new_contents(buffer);
    nap();
    CHECK(write(ends[1], contents, buffer->size) == (ssize_t)buffer->size);
    CHECK(ring_result() == buffer->size && close(ends[0]) == 0 && close(ends[1]) == 0);
    CHECK(!fixed ||
          syscall(SYS_io_uring_register, ring.fd, IORING_UNREGISTER_BUFFERS, NULL, 0) == 0);
    free(contents);
}

static void await_plainly(struct buffer *buffer)
{
    await_by_ring(buffer, false);
}

static void await_registered(struct buffer *buffer)
{
    await_by_ring(buffer, true);
}

// ---- The workers ----

static const struct worker {
    const char *kind;
    void (*step)(struct buffer *);
} workers[] = {
    {"memory", refill},          {"memory", count_up},
    {"memory", replace},         {"memory", drop_pages},
    {"memory", protect},         {"memory", take_signal},
    {"fork", fork_and_check},    {"sleep", transfer_plainly},
    {"sleep", transfer_vectors}, {"sleep", transfer_messages},
    {"sleep", wait_on_futex},    {"direct", read_direct},
    {"aio", read_by_aio},        {"io_uring", read_by_ring},
    {"io_uring", await_plainly}, {"io_uring", await_registered},
};

static void *work(void *argument)
{
    const struct worker *worker = argument;
    struct buffer *own = buffers[worker - workers];
    for (size_t step = 1; !stopping; step++) {
        struct buffer *buffer = &own[step % BUFFERS];
        pthread_mutex_lock(&buffer->lock);
        if (draw() % 2) // or else the step is the first to touch it
            check(buffer);
        worker->step(buffer);
        check(buffer);
        pthread_mutex_unlock(&buffer->lock);
        if (step == LEAST_STEPS)
            increment(&warmed_up);
        nap();
    }
    for (size_t i = 0; i < BUFFERS; i++)
        check(&own[i]);
    return NULL;
}

int main(int argc, char **argv)
{
    _Static_assert(COUNT(workers) <= MOST_WORKERS, "each has its buffers");
    const struct worker *chosen[MOST_WORKERS];
    pthread_t threads[MOST_WORKERS];
    int count = 0;
    set_handler(SIGUSR1, on_signal);
    for (size_t i = 0; i < COUNT(workers); i++) {
        for (int word = 2; word < argc; word++) {
            if (strcmp(argv[word], workers[i].kind) != 0)
                continue;
            chosen[count++] = &workers[i];
            for (size_t j = 0; j < BUFFERS; j++)
                create(&buffers[i][j]);
        }
    }
    CHECK(count > 0);
    for (int i = 0; i < count; i++)
        threads[i] = start_thread(work, (void *)chosen[i]);
    for (int cycle = 0; cycle < atoi(argv[1]) || warmed_up < count; cycle++) {
        gleaner_collect();
        usleep(1000);
    }
    increment(&stopping);
    for (int i = 0; i < count; i++)
        join_thread(threads[i]);
}
