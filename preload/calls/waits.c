/* waits.c - blocking calls that a stop must be able to interrupt, and then take up again: their
 * masks must let the stop signal through, and their timeouts need a start time. */
#include "preload/host.h"
#include "scan/os/signal.h"
#include "scan/world/timed.h"

#include <poll.h>
#include <sys/epoll.h>
#include <sys/select.h>
#include <sys/sem.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <unistd.h>

/* Only a set that was filled by hand has the stop signal. */
static const sigset_t *without_stop(const sigset_t *set, sigset_t *copy)
{
    if (!set || !(set->__val[0] & GL_SIGNAL_BIT(GL_STOP_SIGNAL)))
        return set;
    *copy = (sigset_t){.__val[0] = set->__val[0] & ~GL_SIGNAL_BIT(GL_STOP_SIGNAL)};
    return copy;
}

#define STRIPPED(set) without_stop(set, &(sigset_t){0})

/* NOLINTBEGIN(bugprone-macro-parentheses): the lists bring their own */
#define WRAP(type, name, parameters, arguments, prelude) \
    GL_NEXT(name);                                       \
    GL_EXPORT type name parameters                       \
    {                                                    \
        prelude;                                         \
        type result = gl_next(name) arguments;           \
        gl_timed_call_ends();                            \
        return result;                                   \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

#define UNTIMED(name, parameters, arguments) WRAP(int, name, parameters, arguments, (void)0)
#define TIMED(name, parameters, arguments, has_timeout) \
    WRAP(int, name, parameters, arguments, if (has_timeout) gl_timed_call_begins())
#define ON_SOCKET(type, name, parameters, arguments) \
    WRAP(type, name, parameters, arguments, gl_socket_call_begins(fd))

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): glibc's names */
int __ppoll_chk(struct pollfd *, nfds_t, const struct timespec *, const sigset_t *, size_t);
ssize_t __read_chk(int, void *, size_t, size_t);
ssize_t __recv_chk(int, void *, size_t, size_t, int);
ssize_t __recvfrom_chk(int, void *, size_t, size_t, int, struct sockaddr *, socklen_t *);
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

/* clang-format off */
UNTIMED(sigsuspend, (const sigset_t *set), (STRIPPED(set)))
UNTIMED(sigwait, (const sigset_t *set, int *number), (STRIPPED(set), number))
UNTIMED(sigwaitinfo, (const sigset_t *set, siginfo_t *info), (STRIPPED(set), info))
UNTIMED(signalfd, (int fd, const sigset_t *set, int flags), (fd, STRIPPED(set), flags))
UNTIMED(ppoll, (struct pollfd *fds, nfds_t count, const struct timespec *timeout,
                const sigset_t *set),
        (fds, count, timeout, STRIPPED(set)))
UNTIMED(__ppoll_chk, (struct pollfd *fds, nfds_t count, const struct timespec *timeout,
                      const sigset_t *set, size_t room),
        (fds, count, timeout, STRIPPED(set), room))
UNTIMED(pselect, (int count, fd_set *readable, fd_set *writable, fd_set *exceptional,
                  const struct timespec *timeout, const sigset_t *set),
        (count, readable, writable, exceptional, timeout, STRIPPED(set)))

TIMED(sigtimedwait, (const sigset_t *set, siginfo_t *info, const struct timespec *timeout),
      (STRIPPED(set), info, timeout), timeout)
TIMED(semtimedop, (int id, struct sembuf *operations, size_t count, const struct timespec *timeout),
      (id, operations, count, timeout), timeout)
TIMED(epoll_wait, (int fd, struct epoll_event *events, int count, int timeout),
      (fd, events, count, timeout), timeout > 0)
TIMED(epoll_pwait, (int fd, struct epoll_event *events, int count, int timeout,
                    const sigset_t *set),
      (fd, events, count, timeout, STRIPPED(set)), timeout > 0)
#if __GLIBC_PREREQ(2, 35)
TIMED(epoll_pwait2, (int fd, struct epoll_event *events, int count, const struct timespec *timeout,
                     const sigset_t *set),
      (fd, events, count, timeout, STRIPPED(set)), timeout)
#endif

ON_SOCKET(ssize_t, read, (int fd, void *buffer, size_t size), (fd, buffer, size))
ON_SOCKET(ssize_t, __read_chk, (int fd, void *buffer, size_t size, size_t room),
          (fd, buffer, size, room))
ON_SOCKET(ssize_t, readv, (int fd, const struct iovec *parts, int count), (fd, parts, count))
ON_SOCKET(ssize_t, recv, (int fd, void *buffer, size_t size, int flags), (fd, buffer, size, flags))
ON_SOCKET(ssize_t, __recv_chk, (int fd, void *buffer, size_t size, size_t room, int flags),
          (fd, buffer, size, room, flags))
ON_SOCKET(ssize_t, recvfrom, (int fd, void *buffer, size_t size, int flags, __SOCKADDR_ARG sender,
                              socklen_t *length),
          (fd, buffer, size, flags, sender, length))
ON_SOCKET(ssize_t, __recvfrom_chk, (int fd, void *buffer, size_t size, size_t room, int flags,
                                    struct sockaddr *sender, socklen_t *length),
          (fd, buffer, size, room, flags, sender, length))
ON_SOCKET(ssize_t, recvmsg, (int fd, struct msghdr *message, int flags), (fd, message, flags))
ON_SOCKET(int, recvmmsg, (int fd, struct mmsghdr *messages, unsigned count, int flags,
                          struct timespec *timeout),
          (fd, messages, count, flags, timeout))
ON_SOCKET(int, accept, (int fd, __SOCKADDR_ARG peer, socklen_t *length), (fd, peer, length))
ON_SOCKET(int, accept4, (int fd, __SOCKADDR_ARG peer, socklen_t *length, int flags),
          (fd, peer, length, flags))
/* clang-format on */
