/* blocking_functions.c - libc's blocking functions, except those that send (preload/held).
 *
 * A row gives the result's type, the function, its system call, its parameters, and the same as
 * arguments. WRAP_NAMING adds the system call's arguments where they differ, and WRAP_AS the kind
 * of wait too. A signal mask is STRIPPED, so that a stop can get through if it has to. */
#include "preload/waits/blocking.h"

#include "preload/linker/next.h"
#include "preload/resources/descriptors.h"
#include "scan/os/signal.h"

#include <aio.h>
#include <netdb.h>
#include <poll.h>
#include <semaphore.h>
#include <sys/epoll.h>
#include <sys/msg.h>
#include <sys/select.h>
#include <sys/sem.h>
#include <sys/sendfile.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <termios.h>
#include <unistd.h>

/* Only a set that was filled by hand has the stop signal. */
static const sigset_t *without_stop(const sigset_t *set, sigset_t *copy)
{
    if (!set || !(set->__val[0] & GL_SIGNAL_BIT(GL_STOP_SIGNAL)))
        return set;
    *copy = (sigset_t){.__val[0] = set->__val[0] & ~GL_SIGNAL_BIT(GL_STOP_SIGNAL)};
    return copy;
}

#define STRIPPED(set) (without_stop(set, &(sigset_t){{0}}))

/* NOLINTBEGIN(bugprone-macro-parentheses): the lists bring their own */
#define WRAP_AS(how, type, name, call, parameters, arguments, named)              \
    GL_BLOCKING_AS(name, call, how);                                              \
    GL_EXPORT type name parameters;                                               \
    GL_EXPORT type name parameters                                                \
    {                                                                             \
        return (type)gl_block_in(&gl_blocking_##name, GL_WORDS arguments, named); \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

#define WRAP(...) WRAP_AS(GL_WAIT_PLAIN, __VA_ARGS__, NULL)
#define WRAP_NAMING(...) WRAP_AS(GL_WAIT_PLAIN, __VA_ARGS__)

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): glibc's names */
/* clang-format off */
WRAP_NAMING(unsigned, sleep, clock_nanosleep, (unsigned seconds), (seconds), GL_WORDS(0))
WRAP_NAMING(int, usleep, clock_nanosleep, (useconds_t time), (time), GL_WORDS(0))
WRAP_NAMING(int, nanosleep, clock_nanosleep, (const struct timespec *time, struct timespec *left),
            (time, left), GL_WORDS(CLOCK_REALTIME, 0, time, left))
WRAP_NAMING(int, thrd_sleep, clock_nanosleep, (const struct timespec *time, struct timespec *left),
            (time, left), GL_WORDS(CLOCK_REALTIME, 0, time, left))
WRAP(int, clock_nanosleep, clock_nanosleep,
     (clockid_t clock, int flags, const struct timespec *time, struct timespec *left),
     (clock, flags, time, left))

WRAP(int, pause, pause, (void), (0))
WRAP(int, sigsuspend, rt_sigsuspend, (const sigset_t *set), (STRIPPED(set)))
WRAP(int, sigwait, rt_sigtimedwait, (const sigset_t *set, int *number), (STRIPPED(set), number))
WRAP(int, sigwaitinfo, rt_sigtimedwait, (const sigset_t *set, siginfo_t *info),
     (STRIPPED(set), info))
WRAP(int, sigtimedwait, rt_sigtimedwait,
     (const sigset_t *set, siginfo_t *info, const struct timespec *timeout),
     (STRIPPED(set), info, timeout))
WRAP_AS(GL_WAIT_UNNAMED, int, __xpg_sigpause, rt_sigsuspend, (int number), (number), NULL)

WRAP(int, poll, poll, (struct pollfd *fds, nfds_t count, int timeout), (fds, count, timeout))
WRAP(int, __poll_chk, poll, (struct pollfd *fds, nfds_t count, int timeout, size_t room),
     (fds, count, timeout, room))
WRAP(int, ppoll, ppoll,
     (struct pollfd *fds, nfds_t count, const struct timespec *timeout, const sigset_t *set),
     (fds, count, timeout, STRIPPED(set)))
WRAP(int, __ppoll_chk, ppoll,
     (struct pollfd *fds, nfds_t count, const struct timespec *timeout, const sigset_t *set,
      size_t room),
     (fds, count, timeout, STRIPPED(set), room))
WRAP(int, select, pselect6,
     (int count, fd_set *readable, fd_set *writable, fd_set *exceptional, struct timeval *timeout),
     (count, readable, writable, exceptional, timeout))
WRAP(int, pselect, pselect6,
     (int count, fd_set *readable, fd_set *writable, fd_set *exceptional,
      const struct timespec *timeout, const sigset_t *set),
     (count, readable, writable, exceptional, timeout, STRIPPED(set)))
WRAP(int, epoll_wait, epoll_wait, (int fd, struct epoll_event *events, int count, int timeout),
     (fd, events, count, timeout))
WRAP(int, epoll_pwait, epoll_pwait,
     (int fd, struct epoll_event *events, int count, int timeout, const sigset_t *set),
     (fd, events, count, timeout, STRIPPED(set)))
WRAP(int, epoll_pwait2, epoll_pwait2,
     (int fd, struct epoll_event *events, int count, const struct timespec *timeout,
      const sigset_t *set),
     (fd, events, count, timeout, STRIPPED(set)))

WRAP(int, semop, semtimedop, (int id, struct sembuf *operations, size_t count),
     (id, operations, count))
WRAP(int, semtimedop, semtimedop,
     (int id, struct sembuf *operations, size_t count, const struct timespec *timeout),
     (id, operations, count, timeout))
WRAP(ssize_t, msgrcv, msgrcv, (int queue, void *message, size_t size, long type, int flags),
     (queue, message, size, type, flags))
WRAP(int, sem_timedwait, futex, (sem_t *semaphore, const struct timespec *deadline),
     (semaphore, deadline))
WRAP(int, sem_clockwait, futex,
     (sem_t *semaphore, clockid_t clock, const struct timespec *deadline),
     (semaphore, clock, deadline))
WRAP_AS(GL_WAIT_UNNAMED, int, aio_suspend, futex,
        (const struct aiocb *const list[], int count, const struct timespec *timeout),
        (list, count, timeout), NULL)
GL_ALIAS(aio_suspend64, aio_suspend);
WRAP_AS(GL_WAIT_UNNAMED, int, gai_suspend, futex,
        (const struct gaicb *const list[], int count, const struct timespec *timeout),
        (list, count, timeout), NULL)

WRAP(ssize_t, read, read, (int fd, void *buffer, size_t size), (fd, buffer, size))
WRAP(ssize_t, __read_chk, read, (int fd, void *buffer, size_t size, size_t room),
     (fd, buffer, size, room))
WRAP(ssize_t, pread, pread64, (int fd, void *buffer, size_t size, off_t offset),
     (fd, buffer, size, offset))
GL_ALIAS(pread64, pread);
WRAP(ssize_t, __pread_chk, pread64, (int fd, void *buffer, size_t size, off_t offset, size_t room),
     (fd, buffer, size, offset, room))
WRAP(ssize_t, __pread64_chk, pread64,
     (int fd, void *buffer, size_t size, off_t offset, size_t room),
     (fd, buffer, size, offset, room))
WRAP(ssize_t, readv, readv, (int fd, const struct iovec *parts, int count), (fd, parts, count))
WRAP(ssize_t, preadv, preadv, (int fd, const struct iovec *parts, int count, off_t offset),
     (fd, parts, count, offset))
GL_ALIAS(preadv64, preadv);
WRAP(ssize_t, preadv2, preadv2,
     (int fd, const struct iovec *parts, int count, off_t offset, int flags),
     (fd, parts, count, offset, flags))
GL_ALIAS(preadv64v2, preadv2);
WRAP(ssize_t, recv, recvfrom, (int fd, void *buffer, size_t size, int flags),
     (fd, buffer, size, flags))
WRAP(ssize_t, __recv_chk, recvfrom, (int fd, void *buffer, size_t size, size_t room, int flags),
     (fd, buffer, size, room, flags))
WRAP(ssize_t, recvfrom, recvfrom,
     (int fd, void *buffer, size_t size, int flags, __SOCKADDR_ARG sender, socklen_t *length),
     (fd, buffer, size, flags, sender.__sockaddr__, length))
WRAP_NAMING(ssize_t, __recvfrom_chk, recvfrom,
            (int fd, void *buffer, size_t size, size_t room, int flags, struct sockaddr *sender,
             socklen_t *length),
            (fd, buffer, size, room, flags, sender, length),
            GL_WORDS(fd, buffer, size, flags, sender, length))
WRAP(ssize_t, recvmsg, recvmsg, (int fd, struct msghdr *message, int flags), (fd, message, flags))
WRAP(int, recvmmsg, recvmmsg,
     (int fd, struct mmsghdr *messages, unsigned count, int flags, struct timespec *timeout),
     (fd, messages, count, flags, timeout))
WRAP(int, tcdrain, ioctl, (int fd), (fd))

WRAP(ssize_t, sendfile, sendfile, (int to, int from, off_t *offset, size_t size),
     (to, from, offset, size))
GL_ALIAS(sendfile64, sendfile);
WRAP(ssize_t, copy_file_range, copy_file_range,
     (int from, loff_t *from_offset, int to, loff_t *to_offset, size_t size, unsigned flags),
     (from, from_offset, to, to_offset, size, flags))
WRAP_AS(GL_WAIT_BUSY, ssize_t, getrandom, getrandom, (void *buffer, size_t size, unsigned flags),
        (buffer, size, flags), NULL)
/* clang-format on */
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

GL_BLOCKING(accept, accept);
GL_BLOCKING(accept4, accept4);
GL_BLOCKING(close, close);

GL_EXPORT int accept(int fd, __SOCKADDR_ARG peer, socklen_t *length)
{
    return gl_descriptor_opened((int)gl_block(accept, fd, peer.__sockaddr__, length));
}

GL_EXPORT int accept4(int fd, __SOCKADDR_ARG peer, socklen_t *length, int flags)
{
    return gl_descriptor_opened((int)gl_block(accept4, fd, peer.__sockaddr__, length, flags));
}

GL_EXPORT int close(int fd)
{
    gl_descriptor_closing(fd);
    return (int)gl_block(close, fd);
}

GL_NEXT(signalfd);

GL_EXPORT int signalfd(int fd, const sigset_t *set, int flags)
{
    return gl_descriptor_opened(gl_next(signalfd)(fd, STRIPPED(set), flags));
}

GL_NEXT(sigprocmask);

/* An old glibc lets this block the signals that it reserves. */
GL_EXPORT int sigprocmask(int how, const sigset_t *set, sigset_t *previous)
{
    return gl_next(sigprocmask)(how, how == SIG_UNBLOCK ? set : STRIPPED(set), previous);
}
