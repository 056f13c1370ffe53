#include "scan/syscalls/resumption.h"

#include "scan/os/permits.h"
#include "scan/os/uring_abi.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/aio_abi.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <termios.h>

enum { MEMORY_DEVICE_MAJOR = 1, LAST_ENDLESS_MINOR = 9 };

/* ---- Transfers. The kernel has read the vectors already, so they are readable. ---- */

/* Points `iovecs` and `count` at what follows the first `moved` bytes. */
static bool skip_vector(struct gl_call *call, struct iovec **iovecs, size_t *count)
{
    size_t skip = call->moved;
    for (; *count && skip >= (*iovecs)->iov_len; --*count, ++*iovecs)
        skip -= (*iovecs)->iov_len;
    if (*count && (skip || call->enough)) {
        size_t wanted = call->enough ? gl_excess(call->enough, call->moved) : SIZE_MAX;
        call->segment = (struct iovec){(char *)(*iovecs)->iov_base + skip,
                                       gl_min((*iovecs)->iov_len - skip, wanted)};
        *iovecs = &call->segment;
        *count = wanted != 0;
    }
    return *count != 0;
}

static bool rest_of_indirect(struct gl_call *call, enum gl_reach reach, uintptr_t *args)
{
    if (reach == GL_REACHES_MESSAGES) {
        args[1] += call->moved * sizeof(struct mmsghdr);
        return (args[2] = (unsigned)args[2] - call->moved) != 0;
    }
    if (reach == GL_REACHES_MESSAGE) {
        const struct msghdr *whole = (const struct msghdr *)args[1];
        call->message = (struct msghdr){.msg_iov = whole->msg_iov, .msg_iovlen = whole->msg_iovlen};
        args[1] = (uintptr_t)&call->message;
        return skip_vector(call, &call->message.msg_iov, &call->message.msg_iovlen);
    }
    struct iovec *iovecs = (struct iovec *)args[1];
    size_t count = (unsigned)args[2];
    bool more = skip_vector(call, &iovecs, &count);
    args[1] = (uintptr_t)iovecs;
    args[2] = count;
    if ((long)args[3] >= 0) /* the offset, for the calls that have one */
        args[3] += call->moved;
    return more;
}

/* Fills in the step for what is left of the transfer, and returns whether anything is. */
static bool rest_of_transfer(struct gl_call *call, struct gl_request *step)
{
    const struct gl_syscall *row = gl_syscall_row(call->request.number);
    uintptr_t *args = step->args;
    *step = call->request;
    switch (row->transfer) {
    case GL_MOVES_POSITIONED:
        args[3] += call->moved;
        __attribute__((fallthrough));
    case GL_MOVES_BUFFER:
        args[1] += call->moved;
        args[2] = call->enough ? gl_min(args[2], call->enough) : args[2];
        return (args[2] = gl_excess(args[2], call->moved)) != 0;
    case GL_MOVES_INDIRECT:
        return rest_of_indirect(call, row->reach, args);
    case GL_MOVES_RANDOM:
        args[0] += call->moved;
        return (args[1] -= call->moved) != 0;
    case GL_MOVES_FILE_TO_SOCKET:
        return (args[3] -= call->moved) != 0;
    case GL_MOVES_FILE_TO_FILE:
        return (args[4] -= call->moved) != 0;
    case GL_MOVES_EVENTS:
        args[2] -= call->moved;
        args[3] += call->moved * sizeof(struct io_event);
        return (args[1] = gl_excess(args[1], call->moved)) != 0;
    case GL_MOVES_SUBMISSIONS: /* a wait for several completions may have ended by a timeout */
        args[1] = 0;
        return call->moved == (unsigned)call->request.args[1] && (unsigned)args[2] == 1 &&
               (args[3] & (IORING_ENTER_GETEVENTS | IORING_ENTER_EXT_ARG)) ==
                   IORING_ENTER_GETEVENTS;
    default:
        return false;
    }
}

static int socket_option(const struct gl_call *call, int option)
{
    int value = 0;
    gl_sys(SYS_getsockopt, call->request.args[0], SOL_SOCKET, option, &value,
           &(socklen_t){sizeof value});
    return value;
}

static bool last_message_is_whole(const struct gl_call *call)
{
    const struct mmsghdr *last = (const struct mmsghdr *)call->request.args[1] + call->moved - 1;
    size_t bytes = 0;
    for (size_t i = 0; i < last->msg_hdr.msg_iovlen; i++)
        bytes += last->msg_hdr.msg_iov[i].iov_len;
    return last->msg_len == bytes;
}

/* A short count may then be genuine, since descriptors end a receive. And a further step would lose
 * any descriptors that it met, since the kernel has overwritten the size of their buffer. */
static bool may_receive_descriptors(const struct gl_call *call)
{
    return call->request.number == SYS_recvmsg &&
           ((const struct msghdr *)call->request.args[1])->msg_control &&
           socket_option(call, SO_DOMAIN) == AF_UNIX;
}

/* How many bytes a read of this device waits for without any timeout; 0 unless it is a terminal. */
static size_t terminal_minimum(uintptr_t fd, dev_t device)
{
    enum { LEGACY_MASTER_MAJOR = 2, MOST_AWAITED = 64 /* since Linux 5.11 */ };
    struct termios mode = {0};
    /* The master of a pseudo-terminal reports the other side's mode, and does not obey it. */
    if (device == makedev(5, 2) || major(device) == LEGACY_MASTER_MAJOR ||
        gl_sys(SYS_ioctl, fd, TCGETS, &mode) < 0 || mode.c_lflag & ICANON || mode.c_cc[VTIME])
        return 0;
    return gl_min(mode.c_cc[VMIN], MOST_AWAITED);
}

/* Whether the call would have moved more, but for the signal. */
static bool promises_more(struct gl_call *call)
{
    struct gl_syscall row = gl_syscall_of(&call->request);
    uintptr_t fd = call->request.args[0],
              flags = row.waiting >= GL_RECEIVES && row.at ? call->request.args[row.at] : 0;
    struct stat file = {0};
    if (row.transfer == GL_MOVES_RANDOM || row.transfer == GL_MOVES_FILE_TO_FILE)
        return true;
    if (row.transfer == GL_MOVES_EVENTS || row.transfer == GL_MOVES_SUBMISSIONS)
        return !call->request.args[4];
    if (flags & (MSG_DONTWAIT | MSG_PEEK | MSG_WAITFORONE) || gl_sys(SYS_fstat, fd, &file) < 0)
        return false;
    if (S_ISCHR(file.st_mode) && major(file.st_rdev) == MEMORY_DEVICE_MAJOR)
        return minor(file.st_rdev) <= LAST_ENDLESS_MINOR; /* zero to urandom, but not kmsg */
    long status = gl_sys(SYS_fcntl, fd, F_GETFL);         /* a filter may deny it */
    if (status >= 0 && status & O_NONBLOCK)
        return false;
    if (call->request.number == SYS_sendmmsg && !last_message_is_whole(call))
        return false; /* the next one would leave a hole in the stream */
    if (row.waiting == GL_SENDS)
        return row.transfer == GL_MOVES_FILE_TO_SOCKET ? !S_ISFIFO(file.st_mode)
                                                       : !S_ISREG(file.st_mode);
    if (row.reach == GL_REACHES_MESSAGES) {
        /* recvmmsg leaves the interruption as an error for the next call. This clears it. */
        socket_option(call, SO_ERROR);
        return !call->request.args[4];
    }
    if (S_ISCHR(file.st_mode)) {
        call->enough = terminal_minimum(fd, file.st_rdev);
        return call->moved < call->enough;
    }
    if (!S_ISSOCK(file.st_mode) || socket_option(call, SO_TYPE) != SOCK_STREAM ||
        may_receive_descriptors(call))
        return false;
    if (!(flags & MSG_WAITALL))
        call->enough = (size_t)socket_option(call, SO_RCVLOWAT);
    return flags & MSG_WAITALL || call->moved < call->enough;
}

/* ---- Steps ---- */

static void finish(struct gl_call *call, long result)
{
    call->finished = true;
    call->result = call->moved ? (long)call->moved : result;
}

void gl_call_absorb(struct gl_call *call, long result, bool signalled)
{
    const struct gl_syscall *row = gl_syscall_row(call->request.number);
    bool polling = call->polling;
    call->polling = false;
    call->begun = true;
    /* close has released the descriptor even when it says EINTR. */
    if (result == -EINTR && signalled && call->request.number != SYS_close) {
        call->interrupted = true;
        call->ready = false;
    } else if (polling && result == 0) {
        finish(call, call->request.number == SYS_connect ? -EINPROGRESS : -EAGAIN);
    } else if (polling) {
        call->ready = true;
    } else if (result > 0 && (signalled || call->moved) && row->transfer != GL_MOVES_WHOLE) {
        struct gl_request rest;
        call->moved += (size_t)result;
        call->interrupted = false;
        if (!rest_of_transfer(call, &rest) || !promises_more(call))
            finish(call, 0);
        else if (row->waiting == GL_SENDS && socket_option(call, SO_DOMAIN) == AF_UNIX)
            call->start_ns = 0; /* there, a timeout starts anew with each piece */
    } else {
        finish(call, result);
    }
}

static uint64_t time_left(struct gl_call *call, uint64_t timeout_ns)
{
    uint64_t now = gl_clock_ns(CLOCK_MONOTONIC);
    if (!call->start_ns)
        call->start_ns = now;
    return gl_excess(timeout_ns, now - call->start_ns);
}

static uint64_t saturating_ns(time_t seconds, long nanoseconds)
{
    return gl_min((uint64_t)seconds, UINT64_MAX / GL_SECOND - 1) * GL_SECOND +
           (uint64_t)nanoseconds;
}

/* The call itself would start its timeout anew, so the rest of it is spent in ppoll. */
static void plan_socket_wait(struct gl_call *call, bool sends, struct gl_request *step)
{
    struct timeval limit = {0};
    gl_sys(SYS_getsockopt, step->args[0], SOL_SOCKET, sends ? SO_SNDTIMEO : SO_RCVTIMEO, &limit,
           &(socklen_t){sizeof limit});
    if ((!limit.tv_sec && !limit.tv_usec) || !gl_permits_call(SYS_ppoll))
        return;
    call->polling = true;
    call->timeout = gl_timespec(time_left(call, saturating_ns(limit.tv_sec, limit.tv_usec * 1000)));
    call->socket = (struct pollfd){.fd = (int)step->args[0], .events = sends ? POLLOUT : POLLIN};
    *step =
        (struct gl_request){SYS_ppoll, {(uintptr_t)&call->socket, 1, (uintptr_t)&call->timeout}};
}

bool gl_call_plan(struct gl_call *call, struct gl_request *step)
{
    struct gl_syscall row = gl_syscall_of(&call->request);
    *step = call->request;
    call->polling = false;
    if (call->moved)
        rest_of_transfer(call, step);
    uintptr_t *timeout = &step->args[row.at];
    if (row.waiting == GL_RESTART_BLOCK && call->interrupted) {
        step->number = SYS_restart_syscall;
    } else if (row.waiting == GL_MILLISECONDS && call->interrupted && (int)*timeout > 0) {
        *timeout = (time_left(call, (unsigned)*timeout * GL_MS) + GL_MS - 1) / GL_MS;
    } else if (row.waiting == GL_TIMESPEC && call->interrupted && *timeout) {
        const struct timespec *limit = (const struct timespec *)*timeout;
        call->timeout = gl_timespec(time_left(call, saturating_ns(limit->tv_sec, limit->tv_nsec)));
        *timeout = (uintptr_t)&call->timeout;
    } else if (row.waiting >= GL_RECEIVES && (call->interrupted || call->moved) && !call->ready) {
        plan_socket_wait(call, row.waiting == GL_SENDS, step);
    }
    return call->polling || call->moved;
}
