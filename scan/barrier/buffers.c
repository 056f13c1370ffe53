/* buffers.c - where the kernel may write during each system call. A call that is not listed may
 * write anywhere. */
#include "scan/barrier/mprotect.h"

#include "scan/os/proc.h"

#include <errno.h>
#include <linux/futex.h>
#include <linux/ioctl.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>

/* No fixed-size result of a listed call is longer. */
enum { STRUCTURE_BYTES = 512 };

enum shape { UNKNOWN, PLAIN, IOVECS, MESSAGE, MESSAGES, SPECIAL };

static const struct output {
    uint8_t shape;
    uint8_t structures;    /* a bit for each argument that points to a fixed-size result */
    uint8_t array, length; /* the arguments that give an array and its length */
    uint8_t item_bytes;    /* 0 if there is no array */
} outputs[] = {
#define A(index) (1U << (index))
#define NOTHING(name) [SYS_##name] = {PLAIN, 0, 0, 0, 0}
#define FILLS(name, structures) [SYS_##name] = {PLAIN, structures, 0, 0, 0}
#define ARRAY(name, array, length, item_bytes, structures) \
    [SYS_##name] = {PLAIN, structures, array, length, item_bytes}
#define SHAPED(name, shape, structures) [SYS_##name] = {shape, structures, 1, 2, 0}
    /* clang-format off */
    NOTHING(write), NOTHING(writev), NOTHING(pwrite64), NOTHING(pwritev), NOTHING(pwritev2),
    NOTHING(open), NOTHING(openat), NOTHING(openat2), NOTHING(creat), NOTHING(close),
    NOTHING(close_range), NOTHING(lseek), NOTHING(access), NOTHING(faccessat), NOTHING(faccessat2),
    NOTHING(dup), NOTHING(dup2), NOTHING(dup3), NOTHING(flock), NOTHING(fsync), NOTHING(fdatasync),
    NOTHING(sync), NOTHING(syncfs), NOTHING(sync_file_range), NOTHING(truncate), NOTHING(ftruncate),
    NOTHING(fallocate), NOTHING(fadvise64), NOTHING(readahead), NOTHING(chdir), NOTHING(fchdir),
    NOTHING(chroot), NOTHING(rename), NOTHING(renameat), NOTHING(renameat2), NOTHING(mkdir),
    NOTHING(mkdirat), NOTHING(rmdir), NOTHING(link), NOTHING(linkat), NOTHING(unlink),
    NOTHING(unlinkat), NOTHING(symlink), NOTHING(symlinkat), NOTHING(chmod), NOTHING(fchmod),
    NOTHING(fchmodat), NOTHING(chown), NOTHING(fchown), NOTHING(lchown), NOTHING(fchownat),
    NOTHING(umask), NOTHING(mknod), NOTHING(mknodat), NOTHING(utime), NOTHING(utimes),
    NOTHING(utimensat), NOTHING(setxattr), NOTHING(lsetxattr), NOTHING(fsetxattr), NOTHING(tee),
    NOTHING(msync), NOTHING(munlock), NOTHING(membarrier), NOTHING(memfd_create), NOTHING(setns),
    NOTHING(socket), NOTHING(connect), NOTHING(bind), NOTHING(listen), NOTHING(shutdown),
    NOTHING(sendto), NOTHING(sendmsg), NOTHING(setsockopt), NOTHING(epoll_create),
    NOTHING(epoll_create1), NOTHING(epoll_ctl), NOTHING(eventfd), NOTHING(eventfd2),
    NOTHING(signalfd), NOTHING(signalfd4), NOTHING(timerfd_create), NOTHING(inotify_init),
    NOTHING(inotify_init1), NOTHING(inotify_add_watch), NOTHING(inotify_rm_watch), NOTHING(getpid),
    NOTHING(getppid), NOTHING(gettid), NOTHING(getuid), NOTHING(geteuid), NOTHING(getgid),
    NOTHING(getegid), NOTHING(getpgrp), NOTHING(getpgid), NOTHING(getsid), NOTHING(setpgid),
    NOTHING(setsid), NOTHING(setuid), NOTHING(setgid), NOTHING(setreuid), NOTHING(setregid),
    NOTHING(setresuid), NOTHING(setresgid), NOTHING(setgroups), NOTHING(getpriority),
    NOTHING(setpriority), NOTHING(setrlimit), NOTHING(sched_yield), NOTHING(sched_setaffinity),
    NOTHING(sched_setscheduler), NOTHING(sched_getscheduler), NOTHING(sched_get_priority_max),
    NOTHING(sched_get_priority_min), NOTHING(kill), NOTHING(tkill), NOTHING(tgkill),
    NOTHING(rt_sigqueueinfo), NOTHING(rt_tgsigqueueinfo), NOTHING(rt_sigsuspend), NOTHING(pause),
    NOTHING(alarm), NOTHING(timer_delete), NOTHING(timer_getoverrun), NOTHING(semop),
    NOTHING(semtimedop), NOTHING(semget), NOTHING(msgget), NOTHING(msgsnd), NOTHING(shmget),
    NOTHING(mq_open), NOTHING(mq_timedsend), NOTHING(mq_notify), NOTHING(set_robust_list),
    NOTHING(pidfd_open), NOTHING(pidfd_send_signal), NOTHING(mlock), NOTHING(mlock2),

    FILLS(stat, A(1)), FILLS(fstat, A(1)), FILLS(lstat, A(1)), FILLS(newfstatat, A(2)),
    FILLS(statx, A(4)), FILLS(statfs, A(1)), FILLS(fstatfs, A(1)), FILLS(pipe, A(0)),
    FILLS(pipe2, A(0)), FILLS(socketpair, A(3)), FILLS(fcntl, A(2)), FILLS(sendfile, A(2)),
    FILLS(splice, A(1) | A(3)), FILLS(copy_file_range, A(1) | A(3)), FILLS(accept, A(1) | A(2)),
    FILLS(accept4, A(1) | A(2)), FILLS(getsockname, A(1) | A(2)), FILLS(getpeername, A(1) | A(2)),
    FILLS(nanosleep, A(1)), FILLS(clock_nanosleep, A(3)), FILLS(clock_gettime, A(1)),
    FILLS(clock_getres, A(1)), FILLS(gettimeofday, A(0) | A(1)), FILLS(time, A(0)),
    FILLS(times, A(0)), FILLS(getitimer, A(1)), FILLS(setitimer, A(2)), FILLS(timer_create, A(2)),
    FILLS(timer_settime, A(3)), FILLS(timer_gettime, A(1)), FILLS(timerfd_settime, A(3)),
    FILLS(timerfd_gettime, A(1)), FILLS(wait4, A(1) | A(3)), FILLS(waitid, A(2) | A(4)),
    FILLS(uname, A(0)), FILLS(sysinfo, A(0)), FILLS(getrlimit, A(1)), FILLS(prlimit64, A(3)),
    FILLS(getrusage, A(1)), FILLS(getresuid, A(0) | A(1) | A(2)),
    FILLS(getresgid, A(0) | A(1) | A(2)), FILLS(getcpu, A(0) | A(1)), FILLS(sched_getparam, A(1)),
    FILLS(rt_sigaction, A(2)), FILLS(rt_sigpending, A(0)), FILLS(rt_sigtimedwait, A(1)),
    FILLS(mq_getsetattr, A(2)), FILLS(capget, A(0) | A(1)),

    ARRAY(read, 1, 2, 1, 0), ARRAY(pread64, 1, 2, 1, 0), ARRAY(recvfrom, 1, 2, 1, A(4) | A(5)),
    ARRAY(getdents, 1, 2, 1, 0), ARRAY(getdents64, 1, 2, 1, 0), ARRAY(getcwd, 0, 1, 1, 0),
    ARRAY(readlink, 1, 2, 1, 0), ARRAY(readlinkat, 2, 3, 1, 0), ARRAY(getrandom, 0, 1, 1, 0),
    ARRAY(getxattr, 2, 3, 1, 0), ARRAY(lgetxattr, 2, 3, 1, 0), ARRAY(fgetxattr, 2, 3, 1, 0),
    ARRAY(listxattr, 1, 2, 1, 0), ARRAY(llistxattr, 1, 2, 1, 0), ARRAY(flistxattr, 1, 2, 1, 0),
    ARRAY(poll, 0, 1, 8, 0), ARRAY(ppoll, 0, 1, 8, A(2)), ARRAY(epoll_wait, 1, 2, 12, 0),
    ARRAY(epoll_pwait, 1, 2, 12, 0), ARRAY(epoll_pwait2, 1, 2, 12, 0), ARRAY(getgroups, 1, 0, 4, 0),
    ARRAY(sched_getaffinity, 2, 1, 1, 0), ARRAY(mq_timedreceive, 1, 2, 1, A(3)),
    ARRAY(sendmmsg, 1, 2, sizeof(struct mmsghdr), 0),

    SHAPED(readv, IOVECS, 0), SHAPED(preadv, IOVECS, 0), SHAPED(preadv2, IOVECS, 0),
    SHAPED(vmsplice, IOVECS, 0), SHAPED(recvmsg, MESSAGE, 0), SHAPED(recvmmsg, MESSAGES, A(4)),
    SHAPED(select, SPECIAL, A(4)), SHAPED(pselect6, SPECIAL, A(4)), SHAPED(futex, SPECIAL, 0),
    SHAPED(ioctl, SPECIAL, A(2)), SHAPED(getsockopt, SPECIAL, A(4)), SHAPED(madvise, SPECIAL, 0),
    SHAPED(msgrcv, SPECIAL, 0), SHAPED(mincore, SPECIAL, 0), SHAPED(prctl, SPECIAL, A(1)),
    SHAPED(exit, SPECIAL, 0),
    /* clang-format on */
};

struct found {
    struct gl_range *ranges;
    size_t count;
};

/* When the list is full, the nearest range grows instead. */
static void add(struct found *found, uintptr_t start, size_t bytes)
{
    if (start < GL_PAGE || !bytes)
        return;
    struct gl_range range = gl_range_at(start, bytes);
    if (found->count < GL_PINS) {
        found->ranges[found->count++] = range;
        return;
    }
    struct gl_range *nearest = found->ranges;
    size_t least = SIZE_MAX;
    for (struct gl_range *other = found->ranges; other < found->ranges + GL_PINS; other++) {
        size_t gap = gl_excess(other->start, range.end) + gl_excess(range.start, other->end);
        if (gap < least) {
            least = gap;
            nearest = other;
        }
    }
    *nearest =
        (struct gl_range){gl_min(nearest->start, range.start), gl_max(nearest->end, range.end)};
}

/* These return false if the call may write anywhere. */
static bool add_iovecs(struct found *found, uintptr_t address, size_t count)
{
    struct iovec batch[32];
    count = gl_min(count, UIO_MAXIOV);
    for (size_t done = 0, size; done < count; done += size) {
        size = gl_min(count - done, GL_COUNT(batch));
        if (gl_copy_in(batch, address + done * sizeof *batch, size * sizeof *batch) < 0)
            return false;
        for (size_t i = 0; i < size; i++)
            add(found, (uintptr_t)batch[i].iov_base, batch[i].iov_len);
    }
    return true;
}

static bool add_messages(struct found *found, uintptr_t address, size_t count)
{
    add(found, address, count * sizeof(struct mmsghdr));
    for (size_t i = 0; i < count; i++) {
        struct msghdr message;
        if (gl_copy_in(&message, address + i * sizeof(struct mmsghdr), sizeof message) < 0 ||
            !add_iovecs(found, (uintptr_t)message.msg_iov, message.msg_iovlen))
            return false;
        add(found, (uintptr_t)message.msg_name, message.msg_namelen);
        add(found, (uintptr_t)message.msg_control, message.msg_controllen);
    }
    return true;
}

/* A shared futex in anonymous memory must be writable even to be waited on. */
static bool add_futexes(struct found *found, const uintptr_t *args)
{
    int command = (int)args[1] & FUTEX_CMD_MASK;
    bool simple = command == FUTEX_WAIT || command == FUTEX_WAKE || command == FUTEX_WAIT_BITSET ||
                  command == FUTEX_WAKE_BITSET;
    if (!simple || !(args[1] & FUTEX_PRIVATE_FLAG))
        add(found, args[0], sizeof(uint32_t));
    if (!simple)
        add(found, args[4], sizeof(uint32_t));
    return true;
}

/* The kernel marks the robust mutexes that an exiting thread still holds. */
static bool holds_no_robust_mutex(void)
{
    struct robust_list_head *head = NULL, copy;
    size_t size = 0;
    if (gl_sys(SYS_get_robust_list, 0, &head, &size) < 0)
        return false;
    return !head || (gl_copy_in(&copy, (uintptr_t)head, sizeof copy) == 0 &&
                     copy.list.next == &head->list && !copy.list_op_pending);
}

static bool add_special(struct found *found, const struct gl_request *request)
{
    const uintptr_t *args = request->args;
    socklen_t length = 0;
    switch (request->number) {
    case SYS_select:
    case SYS_pselect6:
        for (int set = 1; set <= 3; set++)
            add(found, args[set], (uint32_t)args[0] / 8 + sizeof(long));
        return true;
    case SYS_futex:
        return add_futexes(found, args);
    case SYS_ioctl: /* those of terminals and files; a driver's may follow pointers */
        return _IOC_TYPE(args[1]) == 'T';
    case SYS_getsockopt:
        if (gl_copy_in(&length, args[4], sizeof length) < 0)
            return false;
        add(found, args[3], length);
        return (int)args[1] != SOL_SOCKET || (int)args[2] != SO_GET_FILTER;
    case SYS_madvise:
        if ((int)args[2] != MADV_DONTNEED && (int)args[2] != MADV_FREE)
            add(found, args[0], args[1]);
        return true;
    case SYS_msgrcv:
        add(found, args[1], args[2] + sizeof(long));
        return true;
    case SYS_mincore:
        add(found, args[2], args[1] / GL_PAGE + 1);
        return true;
    case SYS_prctl:
        return (int)args[0] < PR_SET_MM;
    default:
        return holds_no_robust_mutex();
    }
}

static bool add_outputs(struct found *found, const struct gl_request *request)
{
    const uintptr_t *args = request->args;
    if ((size_t)request->number >= GL_COUNT(outputs))
        return false;
    struct output output = outputs[request->number];
    for (unsigned i = 0; i < GL_SYSCALL_ARGUMENTS; i++)
        if (output.structures & A(i))
            add(found, args[i], STRUCTURE_BYTES);
    /* No call transfers more than 2 GiB, and the upper half of an `int` length may hold anything.
     */
    size_t length = gl_min(args[output.length], UINT32_MAX);
    switch (output.shape) {
    case PLAIN:
        add(found, args[output.array], length * output.item_bytes);
        return true;
    case IOVECS:
        return add_iovecs(found, args[1], length);
    case MESSAGE:
        return add_messages(found, args[1], 1);
    case MESSAGES:
        return add_messages(found, args[1], gl_min(length, UIO_MAXIOV));
    case SPECIAL:
        return add_special(found, request);
    default:
        return false;
    }
}

size_t gl_buffers_of(const struct gl_request *request, struct gl_range ranges[GL_PINS])
{
    struct found found = {.ranges = ranges};
    if (add_outputs(&found, request))
        return found.count;
    ranges[0] = GL_EVERYWHERE;
    return 1;
}
