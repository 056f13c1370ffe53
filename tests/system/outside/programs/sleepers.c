/* sleepers BALLAST_MIB [filtered|restless]: a thread sleeps in each call that a stop would cut
 * short. When its input ends the program wakes them, and fails if any saw something else than that.
 */
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { SIZE = 1 << 20, LONG_S = 600 };
enum { WAKER, WRITE, WRITEV, SENDMSG, WAITALL, TIMED, CHANNELS };

char *g_ballast;
static unsigned char data[SIZE], received[SIZE];
static int channels[CHANNELS][2];
static volatile sig_atomic_t signals_seen, finished;

static void expect(long found, long wanted, const char *what)
{
    if (found == wanted)
        return;
    fprintf(stderr, "%s gave %ld, and not %ld (%s)\n", what, found, wanted, strerror(errno));
    _exit(1);
}

static void *sleep_in(void *which)
{
    struct iovec parts[] = {
        {data, 1000}, {data + 1000, SIZE / 2}, {data + 1000 + SIZE / 2, SIZE / 2 - 1000}};
    struct msghdr message = {.msg_iov = parts, .msg_iovlen = 3};
    struct epoll_event event = {.events = EPOLLIN};
    int poller = epoll_create1(0);
    char byte = 0;
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGUSR1);
    epoll_ctl(poller, EPOLL_CTL_ADD, channels[WAKER][0], &event);
    switch ((intptr_t)which) {
    case WAKER:
        expect(epoll_wait(poller, &event, 1, 1000 * LONG_S), 1, "epoll_wait");
        break;
    case WRITE:
        expect(write(channels[WRITE][1], data, SIZE), SIZE, "write");
        break;
    case WRITEV:
        expect(writev(channels[WRITEV][1], parts, 3), SIZE, "writev");
        break;
    case SENDMSG:
        expect(sendmsg(channels[SENDMSG][1], &message, 0), SIZE, "sendmsg");
        break;
    case WAITALL:
        expect(recv(channels[WAITALL][0], received, 2000, MSG_WAITALL), 2000, "recv");
        expect(memcmp(received, data, 2000), 0, "the received data");
        break;
    case TIMED:
        expect(recv(channels[TIMED][0], &byte, 1, 0), 1, "recv with a timeout");
        break;
    case CHANNELS:
        expect(sigtimedwait(&set, NULL, &(struct timespec){.tv_sec = LONG_S}), SIGUSR1,
               "sigtimedwait");
        break;
    default:
        expect(poll(&(struct pollfd){channels[WAKER][0], POLLIN, 0}, 1, 1000 * LONG_S), 1, "poll");
    }
    return NULL;
}

static void drain(int channel)
{
    static unsigned char drained[SIZE];
    for (ssize_t done = 0, part; done < SIZE; done += part) {
        part = read(channels[channel][0], drained + done, (size_t)(SIZE - done));
        expect(part > 0, 1, "read");
    }
    expect(memcmp(drained, data, SIZE), 0, "the written data");
}

static void count_signal(int number)
{
    signals_seen++;
}

/* Real-time signals are queued, so each has to arrive. */
static void *tick(void *unused)
{
    for (int sent = 1; !finished; sent++) {
        pthread_kill(pthread_self(), SIGRTMIN);
        expect(signals_seen, sent, "the count of signals");
    }
    return NULL;
}

static void *fill_cache(void *unused)
{
    void *volatile blocks[64];
    for (size_t i = 0; i < 64; i++)
        blocks[i] = malloc(24 + 16 * (i % 8));
    for (size_t i = 0; i < 64; i++)
        free(blocks[i]);
    return NULL;
}

static void *start_threads(void *unused)
{
    for (pthread_t thread; !finished; pthread_join(thread, NULL))
        expect(pthread_create(&thread, NULL, fill_cache, NULL), 0, "pthread_create");
    return NULL;
}

static void forbid_clone(void)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_clone, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    expect(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC,
                   &(struct sock_fprog){sizeof rules / sizeof *rules, rules}),
           0, "seccomp");
}

int main(int argc, char **argv)
{
    const char *habit = argc > 2 ? argv[2] : "";
    size_t ballast = (strtoul(argv[1], NULL, 10) << 20) + 1;
    g_ballast = memset(malloc(ballast), 1, ballast);
    for (size_t i = 0; i < SIZE; i++)
        data[i] = (unsigned char)(i % 251);
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGUSR1);
    sigaddset(&set, SIGCHLD);
    sigprocmask(SIG_BLOCK, &set, NULL);
    signal(SIGRTMIN, count_signal);
    for (int i = 0; i < CHANNELS; i++)
        expect(i <= WRITE ? pipe(channels[i]) : socketpair(AF_UNIX, SOCK_STREAM, 0, channels[i]), 0,
               "pipe");
    setsockopt(channels[TIMED][0], SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){.tv_sec = LONG_S},
               sizeof(struct timeval));
    expect(write(channels[WAITALL][1], data, 1000), 1000, "write");
    pthread_t threads[CHANNELS + 4];
    size_t count = 0;
    for (; count < CHANNELS + 2; count++)
        pthread_create(&threads[count], NULL, sleep_in, (void *)count);
    if (strcmp(habit, "restless") == 0) {
        pthread_create(&threads[count++], NULL, tick, NULL);
        pthread_create(&threads[count++], NULL, start_threads, NULL);
    }
    if (strcmp(habit, "filtered") == 0)
        forbid_clone();
    puts("ready");
    fflush(stdout);

    expect(getchar(), EOF, "getchar");
    finished = 1;
    expect(write(channels[WAKER][1], data, 1) + write(channels[TIMED][1], data, 1), 2, "write");
    expect(write(channels[WAITALL][1], data + 1000, 1000), 1000, "write");
    pthread_kill(threads[CHANNELS], SIGUSR1);
    drain(WRITE);
    drain(WRITEV);
    drain(SENDMSG);
    while (count > 0)
        pthread_join(threads[--count], NULL);
    sigpending(&set);
    expect(sigismember(&set, SIGCHLD), 0, "asking for SIGCHLD");
    expect(waitpid(-1, NULL, WNOHANG | __WALL), -1, "asking for children");
    return 0;
}
