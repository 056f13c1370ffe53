#include "scan/world/calls.h"

#include "scan/os/proc.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/aio_abi.h>
#include <linux/futex.h>
#include <linux/io_uring.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

enum { SYSCALL_FUTEX_WAITV = 449, MEMORY_DEVICE_MAJOR = 1, LAST_ENDLESS_MINOR = 9 };

enum waiting {
    NEVER_SLEEPS,
    REISSUE,       /* no timeout, an absolute one, or one that the kernel counts down in place */
    RESTART_BLOCK, /* the kernel keeps the deadline for restart_syscall, until the next sigreturn */
    MILLISECONDS,  /* a relative timeout in argument `at` */
    TIMESPEC,
    RECEIVES, /* on a socket, subject to its timeout */
    SENDS,
};

enum transfer {
    WHOLE,
    BUFFER,   /* (fd, buffer, length) */
    VECTOR,   /* (fd, iovecs, count) */
    MESSAGE,  /* (fd, msghdr) */
    MESSAGES, /* (fd, mmsghdrs, count) */
    RANDOM,   /* (buffer, length) */
    FILE_TO_SOCKET,
    FILE_TO_FILE,
    EVENTS,      /* (context, least, most, events, timeout) */
    SUBMISSIONS, /* (ring, count, completions to wait for, flags, mask or timeout) */
};

static const struct kind {
    uint8_t waiting, at; /* `at` is also where a socket call has its flags, or 0 */
    uint8_t transfer;
} kinds[] = {
    [SYS_read] = {RECEIVES, 0, BUFFER},
    [SYS_readv] = {RECEIVES, 0, VECTOR},
    [SYS_recvfrom] = {RECEIVES, 3, BUFFER},
    [SYS_recvmsg] = {RECEIVES, 2, MESSAGE},
    [SYS_recvmmsg] = {RECEIVES, 3, MESSAGES},
    [SYS_preadv2] = {RECEIVES},
    [SYS_accept] = {RECEIVES},
    [SYS_accept4] = {RECEIVES},
    [SYS_write] = {SENDS, 0, BUFFER},
    [SYS_writev] = {SENDS, 0, VECTOR},
    [SYS_pwritev2] = {SENDS, 0, VECTOR},
    [SYS_sendto] = {SENDS, 3, BUFFER},
    [SYS_sendmsg] = {SENDS, 2, MESSAGE},
    [SYS_sendmmsg] = {SENDS, 3, MESSAGES},
    [SYS_sendfile] = {SENDS, 0, FILE_TO_SOCKET},
    [SYS_connect] = {SENDS},
    [SYS_copy_file_range] = {REISSUE, 0, FILE_TO_FILE},
    [SYS_getrandom] = {REISSUE, 0, RANDOM},
    [SYS_nanosleep] = {RESTART_BLOCK},
    [SYS_clock_nanosleep] = {RESTART_BLOCK},
    [SYS_poll] = {RESTART_BLOCK},
    [SYS_futex] = {RESTART_BLOCK},
    [SYS_epoll_wait] = {MILLISECONDS, 3},
    [SYS_epoll_pwait] = {MILLISECONDS, 3},
    [SYS_epoll_pwait2] = {TIMESPEC, 3},
    [SYS_rt_sigtimedwait] = {TIMESPEC, 2},
    [SYS_semtimedop] = {TIMESPEC, 3},
    [SYS_io_getevents] = {TIMESPEC, 4, EVENTS},
    [SYS_io_pgetevents] = {TIMESPEC, 4, EVENTS},
    [SYS_select] = {REISSUE},
    [SYS_pselect6] = {REISSUE},
    [SYS_ppoll] = {REISSUE},
    [SYS_pause] = {REISSUE},
    [SYS_rt_sigsuspend] = {REISSUE},
    [SYS_semop] = {REISSUE},
    [SYS_msgrcv] = {REISSUE},
    [SYS_msgsnd] = {REISSUE},
    [SYS_mq_timedreceive] = {REISSUE},
    [SYS_mq_timedsend] = {REISSUE},
    [SYS_wait4] = {REISSUE},
    [SYS_waitid] = {REISSUE},
    [SYS_flock] = {REISSUE},
    [SYS_fcntl] = {REISSUE},
    [SYS_open] = {REISSUE},
    [SYS_openat] = {REISSUE},
    [SYS_splice] = {REISSUE},
    [SYS_tee] = {REISSUE},
    [SYS_io_uring_enter] = {REISSUE, 0, SUBMISSIONS},
    [SYSCALL_FUTEX_WAITV] = {REISSUE},
};

static struct kind kind_of(const struct gl_request *request)
{
    const uintptr_t *args = request->args;
    if ((size_t)request->number >= GL_COUNT(kinds))
        return (struct kind){0};
    if (request->number == SYS_futex) {
        int command = (int)args[1] & FUTEX_CMD_MASK;
        if (command != FUTEX_WAIT && command != FUTEX_WAIT_BITSET)
            return (struct kind){0};
        if (command == FUTEX_WAIT_BITSET || !args[3])
            return (struct kind){.waiting = REISSUE};
    }
    if (request->number == SYS_clock_nanosleep && args[1] & TIMER_ABSTIME)
        return (struct kind){.waiting = REISSUE};
    if (request->number == SYS_fcntl && (int)args[1] != F_SETLKW && (int)args[1] != F_OFD_SETLKW)
        return (struct kind){0};
    return kinds[request->number];
}

bool gl_call_sleeps(const struct gl_request *request)
{
    return kind_of(request).waiting != NEVER_SLEEPS;
}

bool gl_call_is_indirect(const struct gl_request *request)
{
    enum transfer transfer = kind_of(request).transfer;
    if (request->number == SYS_pselect6 || request->number == SYS_io_pgetevents)
        return request->args[5] != 0;
    return transfer == VECTOR || transfer == MESSAGE || transfer == MESSAGES ||
           transfer == SUBMISSIONS || request->number == SYS_preadv2 ||
           request->number == SYSCALL_FUTEX_WAITV;
}

bool gl_call_transfers(const struct gl_request *request)
{
    return kind_of(request).transfer != WHOLE;
}

bool gl_call_mask(const struct gl_request *request, uint64_t *mask)
{
    uintptr_t address = 0;
    switch (request->number) {
    case SYS_rt_sigsuspend:
        address = request->args[0];
        break;
    case SYS_ppoll:
        address = request->args[3];
        break;
    case SYS_epoll_pwait:
    case SYS_epoll_pwait2:
        address = request->args[4];
        break;
    case SYS_pselect6:
    case SYS_io_pgetevents:
        if (request->args[5])
            gl_copy_in(&address, request->args[5], sizeof address);
        break;
    default:
        break;
    }
    return address && gl_copy_in(mask, address, sizeof *mask) == 0;
}

/* ---- Transfers. The kernel has read the vectors already, so they are readable. ---- */

/* Points `iovecs` and `count` at what follows the first `moved` bytes. */
static bool skip_vector(struct gl_call *call, struct iovec **iovecs, size_t *count)
{
    size_t skip = call->moved;
    for (; *count && skip >= (*iovecs)->iov_len; --*count, ++*iovecs)
        skip -= (*iovecs)->iov_len;
    if (*count && skip) {
        call->segment =
            (struct iovec){(char *)(*iovecs)->iov_base + skip, (*iovecs)->iov_len - skip};
        *iovecs = &call->segment;
        *count = 1;
    }
    return *count != 0;
}

/* Fills in the step for what is left of the transfer, and returns whether anything is. */
static bool rest_of_transfer(struct gl_call *call, struct gl_request *step)
{
    uintptr_t *args = step->args;
    *step = call->request;
    switch (kind_of(step).transfer) {
    case BUFFER:
        args[1] += call->moved;
        return (args[2] = gl_excess(args[2], call->moved)) != 0;
    case RANDOM:
        args[0] += call->moved;
        return (args[1] -= call->moved) != 0;
    case FILE_TO_SOCKET:
        return (args[3] -= call->moved) != 0;
    case FILE_TO_FILE:
        return (args[4] -= call->moved) != 0;
    case EVENTS:
        args[2] -= call->moved;
        args[3] += call->moved * sizeof(struct io_event);
        return (args[1] = gl_excess(args[1], call->moved)) != 0;
    case SUBMISSIONS: /* the wait is left; one for several completions may have ended by a timeout
                       */
        args[1] = 0;
        return call->moved == (unsigned)call->request.args[1] && (unsigned)args[2] == 1 &&
               (args[3] & (IORING_ENTER_GETEVENTS | IORING_ENTER_EXT_ARG)) ==
                   IORING_ENTER_GETEVENTS;
    case MESSAGES:
        args[1] += call->moved * sizeof(struct mmsghdr);
        return (args[2] = (unsigned)args[2] - call->moved) != 0;
    case VECTOR: {
        struct iovec *iovecs = (struct iovec *)args[1];
        size_t count = (unsigned)args[2];
        bool more = skip_vector(call, &iovecs, &count);
        args[1] = (uintptr_t)iovecs;
        args[2] = count;
        return more;
    }
    case MESSAGE: {
        const struct msghdr *whole = (const struct msghdr *)args[1];
        call->message = (struct msghdr){.msg_iov = whole->msg_iov, .msg_iovlen = whole->msg_iovlen};
        args[1] = (uintptr_t)&call->message;
        return skip_vector(call, &call->message.msg_iov, &call->message.msg_iovlen);
    }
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

/* Descriptors end a receive early. And the rest would lose those that it meets, since the kernel
 * has overwritten the size of their buffer. */
static bool may_receive_descriptors(const struct gl_call *call)
{
    return call->request.number == SYS_recvmsg &&
           ((const struct msghdr *)call->request.args[1])->msg_control &&
           socket_option(call, SO_DOMAIN) == AF_UNIX;
}

/* Whether the call would have moved everything, but for the signal. */
static bool promises_everything(const struct gl_call *call)
{
    struct kind kind = kind_of(&call->request);
    uintptr_t fd = call->request.args[0], flags = kind.at ? call->request.args[kind.at] : 0;
    struct stat file = {0};
    if (kind.transfer == RANDOM || kind.transfer == FILE_TO_FILE)
        return true;
    if (kind.transfer == EVENTS || kind.transfer == SUBMISSIONS)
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
    if (kind.waiting == SENDS)
        return kind.transfer == FILE_TO_SOCKET ? !S_ISFIFO(file.st_mode) : !S_ISREG(file.st_mode);
    if (kind.transfer == MESSAGES) {
        socket_option(call,
                      SO_ERROR); /* where recvmmsg leaves the interruption for the next call */
        return !call->request.args[4];
    }
    return flags & MSG_WAITALL && socket_option(call, SO_TYPE) == SOCK_STREAM &&
           !may_receive_descriptors(call);
}

/* ---- Steps ---- */

static void finish(struct gl_call *call, long result)
{
    call->finished = true;
    call->result = call->moved ? (long)call->moved : result;
}

void gl_call_absorb(struct gl_call *call, long result, bool signalled)
{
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
    } else if (result > 0 && (signalled || call->moved) && gl_call_transfers(&call->request)) {
        struct gl_request rest;
        call->moved += (size_t)result;
        call->interrupted = false;
        if (!rest_of_transfer(call, &rest) || !promises_everything(call))
            finish(call, 0);
        else if (kind_of(&rest).waiting == SENDS && socket_option(call, SO_DOMAIN) == AF_UNIX)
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
    if (!limit.tv_sec && !limit.tv_usec)
        return;
    call->polling = true;
    call->timeout = gl_timespec(time_left(call, saturating_ns(limit.tv_sec, limit.tv_usec * 1000)));
    call->socket = (struct pollfd){.fd = (int)step->args[0], .events = sends ? POLLOUT : POLLIN};
    *step =
        (struct gl_request){SYS_ppoll, {(uintptr_t)&call->socket, 1, (uintptr_t)&call->timeout}};
}

bool gl_call_plan(struct gl_call *call, struct gl_request *step)
{
    struct kind kind = kind_of(&call->request);
    *step = call->request;
    call->polling = false;
    if (call->moved)
        rest_of_transfer(call, step);
    uintptr_t *timeout = &step->args[kind.at];
    if (kind.waiting == RESTART_BLOCK && call->interrupted) {
        step->number = SYS_restart_syscall;
    } else if (kind.waiting == MILLISECONDS && call->interrupted && (int)*timeout > 0) {
        *timeout = (time_left(call, (unsigned)*timeout * GL_MS) + GL_MS - 1) / GL_MS;
    } else if (kind.waiting == TIMESPEC && call->interrupted && *timeout) {
        const struct timespec *limit = (const struct timespec *)*timeout;
        call->timeout = gl_timespec(time_left(call, saturating_ns(limit->tv_sec, limit->tv_nsec)));
        *timeout = (uintptr_t)&call->timeout;
    } else if (kind.waiting >= RECEIVES && (call->interrupted || call->moved) && !call->ready) {
        plan_socket_wait(call, kind.waiting == SENDS, step);
    }
    return call->polling || call->moved;
}
