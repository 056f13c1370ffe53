/* The table of what system calls write, against the kernel itself: each call runs with only the
 * predicted pages writable, and may change only the predicted bytes. */
#include "scan/syscalls/syscall_table.h"
#include "tests/unit/support/harness.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/timerfd.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

enum { BUFFERS = 6, BUFFER_PAGES = 3, LENGTH = 2000 };

static _Alignas(4096) uint8_t arena[BUFFERS * BUFFER_PAGES * 4096];
static int sockets[2];

/* Each lies across a page border, so that the second page is missed if the length is short. */
#define B(index) ((uintptr_t)arena + ((index)*BUFFER_PAGES + 1) * GL_PAGE - 8)
#define AT(type, index) ((type *)B(index))

static size_t predict(const struct gl_request *request, struct gl_range *ranges)
{
    size_t count = gl_call_outputs(request, ranges);
    require(count <= GL_MOST_OUTPUTS);
    return count;
}

static bool covers(const struct gl_range *ranges, size_t count, uintptr_t address)
{
    while (count--)
        if (gl_range_has(ranges[count], address))
            return true;
    return false;
}

static void check_call(const char *name, struct gl_request request)
{
    static uint8_t before[sizeof arena];
    struct gl_range ranges[GL_MOST_OUTPUTS],
        all = {(uintptr_t)arena, (uintptr_t)arena + sizeof arena};
    size_t count = predict(&request, ranges);
    ck_assert_msg(!covers(ranges, count, all.end - 1), "%s opens too much", name);
    memcpy(before, arena, sizeof arena);
    require(mprotect(arena, sizeof arena, PROT_READ) == 0);
    for (size_t i = 0; i < count; i++) {
        struct gl_range pages = gl_range_pages(gl_range_clip(ranges[i], all));
        for (uintptr_t page = pages.start; page < pages.end; page += GL_PAGE)
            protect_page(page, PROT_READ | PROT_WRITE);
    }
    const uintptr_t *args = request.args;
    long result = gl_sys(request.number, args[0], args[1], args[2], args[3], args[4], args[5]);
    require(mprotect(arena, sizeof arena, PROT_READ | PROT_WRITE) == 0);
    ck_assert_msg(result >= 0, "%s: error %ld", name, -result);
    for (size_t i = 0; i < sizeof arena; i++)
        if (arena[i] != before[i] && !covers(ranges, count, all.start + i))
            ck_abort_msg("%s wrote to byte %zu of the arena", name, i);
    memset(arena, 0xa5, sizeof arena);
}

#define WORDS(a, b, c, d, e, f, ...) \
    (uintptr_t)(a), (uintptr_t)(b), (uintptr_t)(c), (uintptr_t)(d), (uintptr_t)(e), (uintptr_t)(f)
#define REQUEST(name, ...) ((struct gl_request){SYS_##name, {WORDS(__VA_ARGS__, 0, 0, 0, 0, 0, 0)}})
#define CALL(name, ...) check_call(#name, REQUEST(name, __VA_ARGS__))

/* Leaves datagrams waiting on sockets[0], from a sender that has a name and credentials. */
static void set_up(void)
{
    static const char datagram[LENGTH];
    require(socketpair(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK, 0, sockets) == 0);
    for (int i = 0; i < 2; i++)
        require(setsockopt(sockets[i], SOL_SOCKET, SO_PASSCRED, &(int){1}, sizeof(int)) == 0);
    for (int i = 0; i < 8; i++)
        require(send(sockets[1], datagram, sizeof datagram, 0) == sizeof datagram);
    memset(arena, 0xa5, sizeof arena);
}

START_TEST(results_of_a_fixed_size)
{
    int timer = timerfd_create(CLOCK_MONOTONIC, 0);
    const struct itimerspec never = {0};
    CALL(stat, "/", B(0));
    CALL(lstat, "/", B(0));
    CALL(fstat, sockets[0], B(0));
    CALL(newfstatat, AT_FDCWD, "/", B(0));
    CALL(statx, AT_FDCWD, "/", 0, 0xfff, B(0));
    CALL(statfs, "/", B(0));
    CALL(pipe2, B(0));
    CALL(socketpair, AF_UNIX, SOCK_STREAM, 0, B(0));
    CALL(clock_gettime, CLOCK_MONOTONIC, B(0));
    CALL(gettimeofday, B(0), B(1));
    CALL(times, B(0));
    CALL(getitimer, ITIMER_PROF, B(0));
    CALL(setitimer, ITIMER_PROF, &never, B(0));
    CALL(timerfd_settime, timer, 0, &never, B(0));
    CALL(timerfd_gettime, timer, B(0));
    CALL(uname, B(0));
    CALL(sysinfo, B(0));
    CALL(prlimit64, 0, RLIMIT_STACK, NULL, B(0));
    CALL(getrusage, RUSAGE_SELF, B(0));
    CALL(getresuid, B(0), B(1), B(2));
    CALL(getcpu, B(0), B(1));
    CALL(rt_sigaction, SIGUSR1, NULL, B(0), 8);
    CALL(rt_sigpending, B(0), 8);
    CALL(prctl, PR_GET_NAME, B(0));
    CALL(ioctl, sockets[0], FIONREAD, B(0));
    pid_t child = fork();
    if (child == 0)
        _exit(3);
    CALL(waitid, P_PID, child, B(0), WEXITED | WNOWAIT, B(1));
    CALL(wait4, child, B(0), 0, B(1));
}
END_TEST

START_TEST(arrays)
{
    int zero = open("/dev/zero", O_RDONLY);
    const struct iovec parts[] = {{AT(void, 1), 700}, {NULL, 0}, {AT(void, 0), LENGTH}};
    CALL(read, zero, B(0), LENGTH);
    CALL(pread64, zero, B(0), LENGTH);
    CALL(readv, zero, parts, 3);
    CALL(preadv2, zero, parts, 3);
    CALL(getdents64, open("/", O_RDONLY), B(0), LENGTH);
    CALL(getcwd, B(0), GL_PAGE);
    CALL(readlinkat, AT_FDCWD, "/proc/self/exe", B(0), LENGTH);
    CALL(getrandom, B(0), LENGTH);
    CALL(sched_getaffinity, 0, 1024, B(0));
    CALL(mincore, map_pages(100).start, 99 * GL_PAGE + 1, B(0));
}
END_TEST

START_TEST(waiting)
{
    int poller = epoll_create1(0);
    for (int i = 0; i < 3; i++)
        require(epoll_ctl(poller, EPOLL_CTL_ADD, dup(sockets[0]),
                          &(struct epoll_event){.events = EPOLLIN}) == 0);
    CALL(epoll_wait, poller, B(0), 3, 0);
    for (int i = 0; i < 100; i++)
        AT(struct pollfd, 0)[i] = (struct pollfd){sockets[0], POLLIN, -1};
    *AT(struct timespec, 1) = (struct timespec){5, 0};
    CALL(ppoll, B(0), 100, B(1), NULL, 8);
    int high = fcntl(sockets[0], F_DUPFD, 200);
    for (size_t set = 0; set < 3; set++) {
        FD_ZERO(AT(fd_set, set));
        FD_SET(high, AT(fd_set, set));
    }
    *AT(struct timeval, 3) = (struct timeval){5, 0};
    CALL(select, high + 1, B(0), B(1), B(2), B(3));
    CALL(futex, B(0), FUTEX_WAKE, 1);
    CALL(futex, B(0), FUTEX_WAKE_OP_PRIVATE, 1, 1, B(1), FUTEX_OP(FUTEX_OP_SET, 7, 0, 0));
}
END_TEST

START_TEST(sockets_and_messages)
{
    const struct iovec parts[] = {{AT(void, 1), LENGTH}, {AT(void, 4), LENGTH}};
    const struct msghdr message = {.msg_name = AT(void, 2),
                                   .msg_namelen = 100,
                                   .msg_iov = (struct iovec *)parts,
                                   .msg_iovlen = 1,
                                   .msg_control = AT(void, 3),
                                   .msg_controllen = 100};
    *AT(socklen_t, 2) = 100;
    CALL(recvfrom, sockets[0], B(0), LENGTH, 0, B(1), B(2));
    *AT(socklen_t, 1) = 100;
    CALL(getsockname, sockets[1], B(0), B(1));
    *AT(socklen_t, 1) = 100;
    CALL(getsockopt, sockets[0], SOL_SOCKET, SO_PEERCRED, B(0), B(1));
    *AT(struct msghdr, 0) = message;
    CALL(recvmsg, sockets[0], B(0));

    struct mmsghdr *batch = AT(struct mmsghdr, 0);
    batch[0].msg_hdr = batch[1].msg_hdr = message;
    batch[1].msg_hdr.msg_iov++;
    CALL(recvmmsg, sockets[0], batch, 2);
    batch[0].msg_hdr = batch[1].msg_hdr =
        (struct msghdr){.msg_iov = message.msg_iov, .msg_iovlen = 1};
    CALL(sendmmsg, sockets[1], batch, 2);
}
END_TEST

START_TEST(more_buffers_than_pins_are_all_covered)
{
    struct iovec parts[UIO_MAXIOV];
    struct gl_range ranges[GL_MOST_OUTPUTS];
    for (size_t i = 0; i < GL_COUNT(parts); i++)
        parts[i] = (struct iovec){(void *)(GL_MIB + random_size(40)), random_size(16)};
    size_t count = predict(&REQUEST(readv, 0, parts, GL_COUNT(parts)), ranges);
    for (const struct iovec *part = parts; part < parts + GL_COUNT(parts); part++)
        require(covers(ranges, count, (uintptr_t)part->iov_base) &&
                covers(ranges, count, (uintptr_t)part->iov_base + part->iov_len - 1));
}
END_TEST

/* These calls are only looked up, not made. */
START_TEST(what_is_unknown_may_write_anywhere_and_output_calls_nowhere)
{
    struct gl_range ranges[GL_MOST_OUTPUTS];
    *AT(socklen_t, 1) = 64;
    const struct gl_request unknown[] = {
        {.number = -1},
        {.number = 100000},
        REQUEST(io_uring_enter, 0),
        REQUEST(exit_group, 0), /* marks robust mutexes */
        REQUEST(ioctl, 0, _IOWR('d', 1, long), B(0)),
        REQUEST(getsockopt, 0, SOL_TCP, TCP_ZEROCOPY_RECEIVE, B(0), B(1)),
        REQUEST(readv, 0, 8, 1),
        REQUEST(recvmsg, 0, 8)};
    for (size_t i = 0; i < GL_COUNT(unknown); i++)
        ck_assert_msg(covers(ranges, predict(&unknown[i], ranges), B(5)), "request %zu", i);
    ck_assert(covers(ranges, predict(&REQUEST(read, 0, B(0), SIZE_MAX), ranges), B(5)));
    ck_assert_uint_eq(predict(&REQUEST(write, 1, B(0), LENGTH), ranges), 0);
    ck_assert_uint_eq(predict(&REQUEST(futex, B(0), FUTEX_WAIT_PRIVATE), ranges), 0);
}
END_TEST

int main(void)
{
    TCase *cases = tcase_create("outputs");
    tcase_add_checked_fixture(cases, set_up, NULL);
    tcase_add_test(cases, results_of_a_fixed_size);
    tcase_add_test(cases, arrays);
    tcase_add_test(cases, waiting);
    tcase_add_test(cases, sockets_and_messages);
    tcase_add_test(cases, more_buffers_than_pins_are_all_covered);
    tcase_add_test(cases, what_is_unknown_may_write_anywhere_and_output_calls_nowhere);
    return run_cases("outputs", cases);
}
