/* libc's names for the observed system calls. Each makes the real call, so cancellation, errno and
 * later preloads work as before, and then tells the observers what the kernel was given. */
#include "preload/held/observers.h"
#include "preload/linker/next.h"
#include "preload/stacks/sampler.h"
#include "preload/waits/blocking.h"
#include "scan/runtime/collector.h"

#include <errno.h>
#include <fcntl.h>
#include <mqueue.h>
#include <pthread.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/msg.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <unistd.h>

GL_BLOCKING(write, write);
GL_BLOCKING(writev, writev);
GL_BLOCKING(pwritev2, pwritev2);
GL_NEXT(vmsplice);
GL_BLOCKING(splice, splice);
GL_BLOCKING(tee, tee);
GL_BLOCKING(send, sendto);
GL_BLOCKING(sendto, sendto);
GL_BLOCKING(sendmsg, sendmsg);
GL_BLOCKING(sendmmsg, sendmmsg);
GL_BLOCKING(connect, connect);
GL_BLOCKING(msgsnd, msgsnd);
GL_NEXT(epoll_ctl);
GL_NEXT(sigqueue);
GL_NEXT(pthread_sigqueue);
GL_NEXT(pthread_getcpuclockid);

/* Before glibc 2.34 they are in librt, which may be loaded later. */
GL_NEXT(mq_timedsend);
GL_NEXT(mq_close);
GL_NEXT(mq_notify);
GL_NEXT(timer_create);
GL_NEXT(timer_delete);

#define ALIAS_OF(function) __attribute__((alias(#function)))

/* For calls that have nothing to record beforehand, or after a failure. */
GL_INLINE struct gl_held_ticket begin(void)
{
    return (struct gl_held_ticket){.since = gl_held_clock()};
}

GL_INLINE long end(long number, const long args[6], long result, struct gl_held_ticket *ticket)
{
    if (result >= 0)
        gl_held_after(number, args, result, ticket);
    return result;
}

/* ---- Messages ---- */

static ssize_t observed_write(int fd, const void *buffer, size_t size)
{
    struct gl_held_ticket ticket = begin();
    ssize_t result = gl_block(write, fd, buffer, size);
    return end(SYS_write, (long[6]){fd, (long)buffer, (long)size}, result, &ticket);
}

GL_EXPORT ssize_t write(int fd, const void *buffer, size_t size)
{
    return observed_write(fd, buffer, size);
}

GL_EXPORT int eventfd_write(int fd, eventfd_t value)
{
    return observed_write(fd, &value, sizeof value) == sizeof value ? 0 : -1;
}

GL_EXPORT ssize_t writev(int fd, const struct iovec *parts, int count)
{
    struct gl_held_ticket ticket = begin();
    ssize_t result = gl_block(writev, fd, parts, count);
    return end(SYS_writev, (long[6]){fd, (long)parts, count}, result, &ticket);
}

GL_EXPORT ssize_t pwritev2(int fd, const struct iovec *parts, int count, off_t offset, int flags)
{
    struct gl_held_ticket ticket = begin();
    ssize_t result = gl_block(pwritev2, fd, parts, count, offset, flags);
    return end(SYS_pwritev2, (long[6]){fd, (long)parts, count}, result, &ticket);
}

GL_EXPORT __typeof__(pwritev2) pwritev64v2 ALIAS_OF(pwritev2);

GL_EXPORT ssize_t vmsplice(int fd, const struct iovec *parts, size_t count, unsigned flags)
{
    struct gl_held_ticket ticket = begin();
    ssize_t result = gl_next(vmsplice)(fd, parts, count, flags);
    return end(SYS_vmsplice, (long[6]){fd, (long)parts, (long)count}, result, &ticket);
}

GL_EXPORT ssize_t splice(int from, loff_t *from_offset, int to, loff_t *to_offset, size_t size,
                         unsigned flags)
{
    gl_held_before(SYS_splice, (long[6]){from, 0, to}, &(struct gl_held_ticket){0});
    return gl_block(splice, from, from_offset, to, to_offset, size, flags);
}

GL_EXPORT ssize_t tee(int from, int to, size_t size, unsigned flags)
{
    gl_held_before(SYS_tee, (long[6]){from, to}, &(struct gl_held_ticket){0});
    return gl_block(tee, from, to, size, flags);
}

GL_EXPORT ssize_t send(int fd, const void *buffer, size_t size, int flags)
{
    struct gl_held_ticket ticket = begin();
    ssize_t result = gl_block(send, fd, buffer, size, flags);
    return end(SYS_sendto, (long[6]){fd, (long)buffer, (long)size}, result, &ticket);
}

GL_EXPORT ssize_t sendto(int fd, const void *buffer, size_t size, int flags,
                         __CONST_SOCKADDR_ARG address, socklen_t address_size)
{
    struct gl_held_ticket ticket = begin();
    ssize_t result = gl_block(sendto, fd, buffer, size, flags, address.__sockaddr__, address_size);
    long args[6] = {fd, (long)buffer, (long)size, flags, (long)address.__sockaddr__, address_size};
    return end(SYS_sendto, args, result, &ticket);
}

GL_EXPORT ssize_t sendmsg(int fd, const struct msghdr *header, int flags)
{
    struct gl_held_ticket ticket = begin();
    ssize_t result = gl_block(sendmsg, fd, header, flags);
    return end(SYS_sendmsg, (long[6]){fd, (long)header}, result, &ticket);
}

GL_EXPORT int sendmmsg(int fd, struct mmsghdr *messages, unsigned count, int flags)
{
    struct gl_held_ticket ticket = begin();
    int result = (int)gl_block(sendmmsg, fd, messages, count, flags);
    return (int)end(SYS_sendmmsg, (long[6]){fd, (long)messages}, result, &ticket);
}

GL_EXPORT int connect(int fd, __CONST_SOCKADDR_ARG peer, socklen_t size)
{
    struct gl_held_ticket ticket = begin();
    int result = (int)gl_block(connect, fd, peer.__sockaddr__, size);
    long args[6] = {fd, (long)peer.__sockaddr__, size};
    return (int)end(SYS_connect, args, result, &ticket);
}

static int observed_mq_send(mqd_t queue, const char *message, size_t size, unsigned priority,
                            const struct timespec *deadline)
{
    /* The prototype forbids a null deadline, which the system call takes for none. */
    int (*timed_send)(mqd_t, const char *, size_t, unsigned, const struct timespec *) =
        gl_next_address(&gl_next_mq_timedsend);
    struct gl_held_ticket ticket = begin();
    int result = timed_send(queue, message, size, priority, deadline);
    long args[6] = {queue, (long)message, (long)size, priority};
    return (int)end(SYS_mq_timedsend, args, result, &ticket);
}

GL_EXPORT int mq_timedsend(mqd_t queue, const char *message, size_t size, unsigned priority,
                           const struct timespec *deadline)
{
    return observed_mq_send(queue, message, size, priority, deadline);
}

GL_EXPORT int mq_send(mqd_t queue, const char *message, size_t size, unsigned priority)
{
    return observed_mq_send(queue, message, size, priority, NULL);
}

GL_EXPORT int mq_close(mqd_t queue)
{
    gl_before_mq_close(queue);
    return gl_next(mq_close)(queue);
}

GL_EXPORT int msgsnd(int queue, const void *message, size_t size, int flags)
{
    struct gl_held_ticket ticket = begin();
    int result = (int)gl_block(msgsnd, queue, message, size, flags);
    return (int)end(SYS_msgsnd, (long[6]){queue, (long)message, (long)size}, result, &ticket);
}

/* ---- Registrations ---- */

GL_EXPORT int epoll_ctl(int instance, int operation, int fd, struct epoll_event *event)
{
    struct gl_held_ticket ticket = begin();
    int result = gl_next(epoll_ctl)(instance, operation, fd, event);
    long args[6] = {instance, operation, fd, (long)event};
    return (int)end(SYS_epoll_ctl, args, result, &ticket);
}

/* Not for SIGEV_THREAD, whose value glibc keeps, nor before glibc 2.33: a survey finds those. */
static bool is_kernel_id(timer_t timer)
{
    return (uintptr_t)timer <= INT32_MAX;
}

GL_EXPORT int timer_create(clockid_t clock, struct sigevent *event, timer_t *timer)
{
    struct gl_held_ticket ticket = begin();
    int result = gl_next(timer_create)(clock, event, timer);
    if (result < 0 || !is_kernel_id(*timer))
        return result;
    int id = (int)(intptr_t)*timer;
    return (int)end(SYS_timer_create, (long[6]){clock, (long)event, (long)&id}, result, &ticket);
}

GL_EXPORT int timer_delete(timer_t timer)
{
    struct gl_held_ticket ticket = begin();
    int result = gl_next(timer_delete)(timer);
    if (!is_kernel_id(timer))
        return result;
    return (int)end(SYS_timer_delete, (long[6]){(long)timer}, result, &ticket);
}

GL_EXPORT int mq_notify(mqd_t queue, const struct sigevent *event)
{
    struct gl_held_ticket ticket = begin();
    /* glibc copies a thread's attributes into a block that only the kernel points to. It frees
     * that block itself, so nothing is lost by keeping it until then. */
    int copies = event && event->sigev_notify == SIGEV_THREAD && event->sigev_notify_attributes;
    gl_sampler_ignore(copies);
    int result = gl_next(mq_notify)(queue, event);
    gl_sampler_ignore(-copies);
    return (int)end(SYS_mq_notify, (long[6]){queue, (long)event}, result, &ticket);
}

GL_EXPORT int sigqueue(pid_t pid, int signal, const union sigval value)
{
    struct gl_held_ticket ticket = begin();
    siginfo_t info = {.si_value = value};
    int result = gl_next(sigqueue)(pid, signal, value);
    return (int)end(SYS_rt_sigqueueinfo, (long[6]){pid, signal, (long)&info}, result, &ticket);
}

GL_EXPORT int pthread_sigqueue(pthread_t thread, int signal, const union sigval value)
{
    /* A thread's clock is named after its tid. Afterwards, the thread may be gone. */
    clockid_t clock = 0;
    bool has_tid = gl_next(pthread_getcpuclockid)(thread, &clock) == 0;
    struct gl_held_ticket ticket = begin();
    siginfo_t info = {.si_value = value};
    int error = gl_next(pthread_sigqueue)(thread, signal, value);
    if (has_tid && !error)
        end(SYS_rt_tgsigqueueinfo, (long[6]){0, ~(clock >> 3), signal, (long)&info}, 0, &ticket);
    return error;
}

/* New in glibc 2.36. */
GL_EXPORT int pidfd_send_signal(int pidfd, int signal, siginfo_t *info, unsigned flags)
{
    struct gl_held_ticket ticket = begin();
    long result = gl_sys(SYS_pidfd_send_signal, pidfd, signal, info, flags);
    if (result < 0) {
        errno = (int)-result;
        return -1;
    }
    return (int)end(SYS_pidfd_send_signal, (long[6]){pidfd, signal, (long)info}, 0, &ticket);
}
