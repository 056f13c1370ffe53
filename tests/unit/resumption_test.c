/* Resuming interrupted calls. The tests play the kernel: they read each step, and make up its
 * result. Only the descriptors are real. */
#include "scan/os/uring_abi.h"
#include "scan/syscalls/resumption.h"
#include "tests/unit/support/harness.h"

#include <fcntl.h>
#include <linux/aio_abi.h>
#include <linux/futex.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/time.h>
#include <termios.h>
#include <unistd.h>

enum { MOST_PARTS = 8, PART_BYTES = 64, OFFSET = 1000, ROUNDS = 200 };
#define AT(object) ((uintptr_t)(object))

static char memory[MOST_PARTS][PART_BYTES];
static struct gl_call call;
static struct gl_request step;

static uintptr_t open_socket(int type)
{
    int ends[2];
    require(socketpair(AF_UNIX, type, 0, ends) == 0);
    return (uintptr_t)ends[0];
}

static uintptr_t open_file(const char *path, int flags)
{
    int fd = open(path, O_RDWR | O_NOCTTY | flags, 0600);
    require(fd >= 0);
    return (uintptr_t)fd;
}

static void set_option(uintptr_t fd, int option, const void *value, socklen_t size)
{
    require(setsockopt((int)fd, SOL_SOCKET, option, value, size) == 0);
}

/* Takes in the result of a step, and plans the next if there is one. */
static bool goes_on(long result, bool signalled)
{
    gl_call_absorb(&call, result, signalled);
    if (!call.finished)
        gl_call_plan(&call, &step);
    return !call.finished;
}

/* The same for a call that began `age_ns` ago, and that a stop has just interrupted. */
static bool resumes_after(uint64_t age_ns, struct gl_request request, long result)
{
    call = (struct gl_call){.request = request, .start_ns = gl_now_ns() - age_ns};
    return goes_on(result, true);
}

#define RESUMES(result, number, ...) \
    resumes_after(0, (struct gl_request){number, {__VA_ARGS__}}, result)

/* ---- Transfers ---- */

static const struct transfer {
    long number;
    enum { BUFFER, VECTOR, MESSAGE, BARE_BUFFER } shape;
    bool positioned;
    unsigned waitall_at; /* the argument that gets MSG_WAITALL, or 0 */
    bool low_water;
} transfers[] = {
    {.number = SYS_write},
    {.number = SYS_sendto},
    {.number = SYS_writev, .shape = VECTOR},
    {.number = SYS_sendmsg, .shape = MESSAGE},
    {.number = SYS_getrandom, .shape = BARE_BUFFER},
    {.number = SYS_pread64, .positioned = true},
    {.number = SYS_pwrite64, .positioned = true},
    {.number = SYS_preadv, .shape = VECTOR, .positioned = true},
    {.number = SYS_pwritev2, .shape = VECTOR, .positioned = true},
    {.number = SYS_recvfrom, .waitall_at = 3},
    {.number = SYS_recvmsg, .shape = MESSAGE, .waitall_at = 2},
    {.number = SYS_read, .low_water = true},
    {.number = SYS_readv, .shape = VECTOR, .low_water = true},
};

/* The address of each byte that the request asks to move, in order. */
static size_t list_bytes(const struct transfer *transfer, const struct gl_request *request,
                         char **bytes)
{
    const uintptr_t *args = request->args + (transfer->shape != BARE_BUFFER);
    struct msghdr message = {.msg_iov = &(struct iovec){(void *)args[0], args[1]}, .msg_iovlen = 1};
    if (transfer->shape == VECTOR)
        message = (struct msghdr){.msg_iov = (struct iovec *)args[0], .msg_iovlen = args[1]};
    else if (transfer->shape == MESSAGE)
        message = *(const struct msghdr *)args[0];
    size_t count = 0;
    for (size_t part = 0; part < message.msg_iovlen; part++) {
        for (size_t i = 0; i < message.msg_iov[part].iov_len; i++) {
            require(count < sizeof memory);
            bytes[count++] = (char *)message.msg_iov[part].iov_base + i;
        }
    }
    return count;
}

/* Parts go down in memory, and some are empty. */
static struct gl_request random_request(const struct transfer *transfer, uintptr_t fd)
{
    static struct iovec parts[MOST_PARTS];
    static struct msghdr message;
    size_t count = 1 + random_below(MOST_PARTS), full = random_below(count);
    for (size_t i = 0; i < count; i++)
        parts[i] = (struct iovec){memory[MOST_PARTS - 1 - i],
                                  i == full || random_below(3) ? 1 + random_below(PART_BYTES) : 0};
    message = (struct msghdr){.msg_iov = parts, .msg_iovlen = count};
    const struct gl_request shapes[] = {
        [BUFFER] = {transfer->number, {fd, AT(memory), parts[full].iov_len}},
        [VECTOR] = {transfer->number, {fd, AT(parts), count}},
        [MESSAGE] = {transfer->number, {fd, AT(&message)}},
        [BARE_BUFFER] = {transfer->number, {AT(memory), parts[full].iov_len}},
    };
    struct gl_request request = shapes[transfer->shape];
    if (transfer->positioned)
        request.args[3] = OFFSET;
    if (transfer->waitall_at)
        request.args[transfer->waitall_at] = MSG_WAITALL;
    return request;
}

static void interrupt_at_random(const struct transfer *transfer, uintptr_t fd)
{
    char *wanted[sizeof memory], *offered[sizeof memory];
    step = random_request(transfer, fd);
    call = (struct gl_call){.request = step};
    size_t total = list_bytes(transfer, &step, wanted), least = total, moved = 0;
    if (transfer->low_water) {
        least = 1 + random_below(total);
        set_option(fd, SO_RCVLOWAT, &(int){(int)least}, sizeof(int));
    }
    for (bool more = true; more;) {
        size_t count = list_bytes(transfer, &step, offered), part = random_below(count + 1);
        require(step.number == transfer->number && count > 0 && moved + count <= total);
        require(memcmp(offered, wanted + moved, count * sizeof *offered) == 0);
        require(!transfer->positioned || step.args[3] == OFFSET + moved);
        moved += part;
        bool signalled = part < count || random_below(2);
        more = goes_on(part ? (long)part : -EINTR, signalled);
    }
    require(call.result == (long)moved && moved >= least);
}

START_TEST(each_byte_moves_once_and_in_order)
{
    const struct transfer *transfer = &transfers[_i];
    uintptr_t fd = transfer->positioned ? open_file("/dev/zero", 0) : open_socket(SOCK_STREAM);
    seed_random(_i);
    for (int round = 0; round < ROUNDS; round++)
        interrupt_at_random(transfer, fd);
}
END_TEST

START_TEST(a_count_that_could_be_genuine_stands)
{
    uintptr_t stream = open_socket(SOCK_STREAM), at = AT(memory);
    struct msghdr with_control = {
        .msg_iov = &(struct iovec){memory, 9}, .msg_iovlen = 1, .msg_control = memory[1]};
    ck_assert(!RESUMES(3, SYS_read, stream, at, 9) && call.result == 3);
    ck_assert(!RESUMES(3, SYS_sendto, stream, at, 9, MSG_DONTWAIT));
    ck_assert(!RESUMES(3, SYS_recvfrom, stream, at, 9, MSG_WAITALL | MSG_PEEK));
    ck_assert(!RESUMES(3, SYS_recvfrom, open_socket(SOCK_DGRAM), at, 9, MSG_WAITALL));
    ck_assert(!RESUMES(3, SYS_recvmsg, stream, AT(&with_control), MSG_WAITALL));
    ck_assert(!RESUMES(3, SYS_write, open_socket(SOCK_STREAM | SOCK_NONBLOCK), at, 9));
    ck_assert(!RESUMES(3, SYS_write, AT(fileno(tmpfile())), at, 9));
    call = (struct gl_call){.request = {SYS_write, {stream, at, 9}}};
    ck_assert(!goes_on(3, false) && call.result == 3);
}
END_TEST

START_TEST(an_error_after_some_bytes_gives_their_count)
{
    ck_assert(RESUMES(3, SYS_write, open_socket(SOCK_STREAM), AT(memory), 9));
    ck_assert(!goes_on(-EPIPE, false) && call.result == 3);
}
END_TEST

START_TEST(a_terminal_is_read_up_to_its_minimum)
{
    int master = (int)open_file("/dev/ptmx", 0);
    require(unlockpt(master) == 0);
    uintptr_t terminal = open_file(ptsname(master), 0);
    struct termios mode;
    require(tcgetattr(master, &mode) == 0);
    mode.c_cc[VMIN] = 5;
    mode.c_cc[VTIME] = 0;
    require(tcsetattr(master, TCSANOW, &mode) == 0);
    ck_assert(!RESUMES(2, SYS_read, terminal, AT(memory), 9)); /* a whole line */
    cfmakeraw(&mode);
    mode.c_cc[VMIN] = 5;
    require(tcsetattr(master, TCSANOW, &mode) == 0);
    ck_assert(!RESUMES(2, SYS_read, AT(master), AT(memory), 9));
    ck_assert(RESUMES(2, SYS_read, terminal, AT(memory), 9));
    ck_assert(step.args[1] == AT(memory) + 2 && step.args[2] == 3);
    ck_assert(!goes_on(3, false) && call.result == 5);
}
END_TEST

START_TEST(only_whole_messages_are_followed_by_more)
{
    struct mmsghdr messages[3] = {
        {.msg_hdr = {.msg_iov = &(struct iovec){memory, 9}, .msg_iovlen = 1}, .msg_len = 9}};
    uintptr_t fd = open_socket(SOCK_STREAM);
    ck_assert(RESUMES(1, SYS_sendmmsg, fd, AT(messages), 3));
    ck_assert(step.args[1] == AT(&messages[1]) && step.args[2] == 2);
    ck_assert(!goes_on(2, false) && call.result == 3);
    messages[0].msg_len = 4;
    ck_assert(!RESUMES(1, SYS_sendmmsg, fd, AT(messages), 3));
    ck_assert(RESUMES(2, SYS_recvmmsg, fd, AT(messages), 3) && step.args[1] == AT(&messages[2]));
    ck_assert(!RESUMES(2, SYS_recvmmsg, fd, AT(messages), 3, MSG_WAITFORONE));
}
END_TEST

START_TEST(other_counts_are_reduced)
{
    ck_assert(RESUMES(3, SYS_sendfile, open_socket(SOCK_STREAM), 0, 0, 9) && step.args[3] == 6);
    ck_assert(RESUMES(3, SYS_copy_file_range, 0, 0, 0, 0, 9) && step.args[4] == 6);
    ck_assert(RESUMES(1, SYS_io_getevents, 0, 3, 5, AT(memory)));
    ck_assert(step.args[1] == 2 && step.args[2] == 4);
    ck_assert(step.args[3] == AT(memory) + sizeof(struct io_event));
    ck_assert(!goes_on(2, false) && call.result == 3);
    ck_assert(RESUMES(2, SYS_io_uring_enter, 0, 2, 1, IORING_ENTER_GETEVENTS) && !step.args[1]);
    ck_assert(!goes_on(0, false) && call.result == 2);
}
END_TEST

/* ---- Restarts and timeouts ---- */

START_TEST(the_kernel_restarts_what_it_keeps_a_deadline_for)
{
    uintptr_t at = AT(memory);
    const struct {
        struct gl_request request;
        bool by_restart;
    } calls[] = {
        {{SYS_nanosleep, {at}}, true},
        {{SYS_poll, {at, 1, 50}}, true},
        {{SYS_clock_nanosleep, {CLOCK_MONOTONIC, 0, at}}, true},
        {{SYS_futex, {at, FUTEX_WAIT_PRIVATE, 0, at}}, true},
        {{SYS_clock_nanosleep, {CLOCK_MONOTONIC, TIMER_ABSTIME, at}}, false},
        {{SYS_futex, {at, FUTEX_WAIT_PRIVATE}}, false},
        {{SYS_ppoll, {at, 1, at}}, false},
        {{SYS_epoll_wait, {0, at, 1, UINTPTR_MAX}}, false},
        {{SYS_read, {open_socket(SOCK_STREAM), at, 1}}, false},
    };
    for (size_t i = 0; i < GL_COUNT(calls); i++) {
        ck_assert(resumes_after(0, calls[i].request, -EINTR));
        ck_assert_int_eq(step.number,
                         calls[i].by_restart ? SYS_restart_syscall : calls[i].request.number);
        ck_assert_mem_eq(step.args, calls[i].request.args, sizeof step.args);
        ck_assert(!goes_on(0, false) && call.result == 0);
    }
}
END_TEST

START_TEST(some_interruptions_are_final)
{
    ck_assert(!RESUMES(-EINTR, SYS_close, 0) && call.result == -EINTR);
    ck_assert(RESUMES(-EINTR, SYS_pause, 0));
    ck_assert(!goes_on(-EINTR, false) && call.result == -EINTR); /* not by a signal of ours */
}
END_TEST

#define AGE (GL_SECOND / 2)
#define TIMEOUT_SECONDS 100

/* Never more than what is left, give or take the rounding, and never less. */
static void check_time_left(uint64_t left_ns, uint64_t rounding_ns)
{
    ck_assert_uint_le(left_ns, TIMEOUT_SECONDS * GL_SECOND - AGE + rounding_ns);
    ck_assert_uint_ge(left_ns, TIMEOUT_SECONDS * GL_SECOND - (gl_now_ns() - call.start_ns));
}

static uint64_t nanoseconds_at(uintptr_t address)
{
    const struct timespec *time = (const struct timespec *)address;
    return (uint64_t)time->tv_sec * GL_SECOND + (uint64_t)time->tv_nsec;
}

START_TEST(relative_timeouts_go_on_where_they_were)
{
    struct timespec limit = {TIMEOUT_SECONDS, 0};
    struct gl_request by_number = {SYS_epoll_wait, {0, 0, 1, TIMEOUT_SECONDS * GL_SECOND / GL_MS}};
    struct gl_request by_address = {SYS_rt_sigtimedwait, {0, 0, AT(&limit)}};
    ck_assert(resumes_after(AGE, by_number, -EINTR));
    check_time_left(step.args[3] * GL_MS, GL_MS);
    ck_assert(resumes_after(AGE, by_address, -EINTR) && goes_on(-EINTR, true));
    check_time_left(nanoseconds_at(step.args[2]), 0);
    ck_assert(limit.tv_sec == TIMEOUT_SECONDS);
    by_number.args[3] = 1;
    ck_assert(resumes_after(AGE, by_number, -EINTR) && step.args[3] == 0);
    limit.tv_sec = INT64_MAX;
    ck_assert(resumes_after(AGE, by_address, -EINTR));
    ck_assert_uint_gt(nanoseconds_at(step.args[2]), UINT64_MAX / 2);
}
END_TEST

START_TEST(the_rest_of_a_socket_timeout_is_spent_polling)
{
    bool sends = _i;
    struct timeval limit = {TIMEOUT_SECONDS, 0};
    struct gl_request request = {sends ? SYS_write : SYS_read,
                                 {open_socket(SOCK_STREAM), AT(memory), 9}};
    set_option(request.args[0], sends ? SO_SNDTIMEO : SO_RCVTIMEO, &limit, sizeof limit);
    ck_assert(resumes_after(AGE, request, -EINTR) && step.number == SYS_ppoll);
    ck_assert_int_eq(((const struct pollfd *)step.args[0])->events, sends ? POLLOUT : POLLIN);
    ck_assert(goes_on(-EINTR, true) && step.number == SYS_ppoll);
    check_time_left(nanoseconds_at(step.args[2]), 0);
    ck_assert(goes_on(1, false) && step.number == request.number);
    ck_assert(!goes_on(9, false) && call.result == 9);

    ck_assert(resumes_after(AGE, request, -EINTR));
    ck_assert(!goes_on(0, false) && call.result == -EAGAIN);
}
END_TEST

int main(void)
{
    TCase *cases = tcase_create("resumption");
    tcase_add_loop_test(cases, each_byte_moves_once_and_in_order, 0, GL_COUNT(transfers));
    tcase_add_test(cases, a_count_that_could_be_genuine_stands);
    tcase_add_test(cases, an_error_after_some_bytes_gives_their_count);
    tcase_add_test(cases, a_terminal_is_read_up_to_its_minimum);
    tcase_add_test(cases, only_whole_messages_are_followed_by_more);
    tcase_add_test(cases, other_counts_are_reduced);
    tcase_add_test(cases, the_kernel_restarts_what_it_keeps_a_deadline_for);
    tcase_add_test(cases, some_interruptions_are_final);
    tcase_add_test(cases, relative_timeouts_go_on_where_they_were);
    tcase_add_loop_test(cases, the_rest_of_a_socket_timeout_is_spent_polling, 0, 2);
    return run_cases("resumption", cases);
}
