/* bystander HABIT [VARIANT]: says "ready", and does one thing that an inspection could disturb. It
 * fails unless all goes as it would alone. test_bystanders.py plays the other side. */
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <malloc.h>
#include <netinet/in.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

enum { MIB = 1 << 20, PAGE = 4096, FIRST_PART = 5, MESSAGE = 100 };

void *volatile g_kept, *volatile g_dropped;
static char data[32 * MIB];
static int near_end, far_end;
static const char *variant;

static void expect(long found, long wanted, const char *what)
{
    if (found == wanted)
        return;
    fprintf(stderr, "%s gave %ld, and not %ld (%s)\n", what, found, wanted, strerror(errno));
    _exit(1);
}

static int is(const char *name)
{
    return strcmp(variant, name) == 0;
}

static void say_ready(void)
{
    expect(write(STDOUT_FILENO, "ready\n", 6), 6, "write");
}

static void await_input(void)
{
    expect(read(STDIN_FILENO, &(char){0}, 1), 0, "read");
}

static void grow_until_forked(void)
{
    g_kept = memset(malloc(40 * MIB), 1, 40 * MIB);
}

/* ---- Transfers ---- */

static void connect_ends(void)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    near_end = socket(AF_INET, SOCK_STREAM, 0);
    expect(bind(listener, (struct sockaddr *)&address, size) || listen(listener, 1) ||
               getsockname(listener, (struct sockaddr *)&address, &size) ||
               connect(near_end, (struct sockaddr *)&address, size),
           0, "connecting");
    far_end = accept(listener, NULL, NULL);
}

static void *end_connection(void *unused)
{
    await_input();
    if (is("shutdown")) {
        shutdown(near_end, SHUT_WR);
        return NULL;
    }
    if (is("complete"))
        expect(write(far_end, data, MESSAGE - FIRST_PART), MESSAGE - FIRST_PART, "write");
    setsockopt(far_end, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0}, sizeof(struct linger));
    close(far_end);
    return NULL;
}

static void expect_part(long count)
{
    expect(count > 0 && count < (long)sizeof data, 1, "asking for a partial count");
}

static void sends(void)
{
    connect_ends();
    pthread_create(&(pthread_t){0}, NULL, end_connection, NULL);
    say_ready();
    if (is("shutdown")) {
        expect_part(writev(near_end, &(struct iovec){data, sizeof data}, 1));
        return;
    }
    expect_part(write(near_end, data, sizeof data));
    expect(write(near_end, data, 1) < 0 ? errno : 0, ECONNRESET, "the next write");
}

static void receives(void)
{
    connect_ends();
    expect(write(far_end, data, FIRST_PART), FIRST_PART, "write");
    pthread_create(&(pthread_t){0}, NULL, end_connection, NULL);
    if (is("timed"))
        setsockopt(near_end, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){.tv_usec = 400000},
                   sizeof(struct timeval));
    say_ready();
    expect(recv(near_end, data, MESSAGE, MSG_WAITALL), is("complete") ? MESSAGE : FIRST_PART,
           "recv");
    if (!is("timed"))
        expect(recv(near_end, data, 1, 0) < 0 ? errno : 0, ECONNRESET, "the next recv");
}

static void do_nothing(int number)
{
}

static void fills_pipe(void)
{
    int ends[2];
    expect(pipe(ends), 0, "pipe");
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = do_nothing, .sa_flags = SA_RESTART}, NULL);
    say_ready();
    expect_part(write(ends[1], data, sizeof data));
}

static int other_pipe[2];

static void *drain(void *unused)
{
    static char sink[MIB];
    await_input();
    if (is("replaced"))
        expect(dup(near_end) < 0 || dup2(other_pipe[1], near_end) < 0, 0, "replacing");
    while (read(far_end, sink, sizeof sink) > 0)
        continue;
    return unused;
}

static void writes_to_pipe(void)
{
    int ends[2];
    expect(pipe(ends) || pipe2(other_pipe, O_NONBLOCK), 0, "pipe");
    far_end = ends[0];
    near_end = ends[1];
    pthread_create(&(pthread_t){0}, NULL, drain, NULL);
    if (is("limited"))
        expect(setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, 0}), 0, "setrlimit");
    say_ready();
    long count = write(near_end, data, sizeof data);
    if (is("limited"))
        expect(count, sizeof data, "write");
    expect(read(other_pipe[0], data, 1), -1, "reading the other pipe");
}

static void forbids_restart(void)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_restart_syscall, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    expect(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
                 &(struct sock_fprog){sizeof rules / sizeof *rules, rules}),
           0, "seccomp");
    say_ready();
    expect(poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, 600000), 1, "poll");
}

/* ---- While the child lives ---- */

static void execs(void)
{
    grow_until_forked();
    say_ready();
    await_input();
    execl("/proc/self/exe", "bystander", "minds_children", variant, NULL);
    abort();
}

static void minds_children(void)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGCHLD);
    sigaddset(&set, SIGUSR1);
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = _exit}, NULL);
    if (is("handles"))
        sigdelset(&set, SIGCHLD);
    sigprocmask(SIG_BLOCK, &set, NULL);
    sigdelset(&set, SIGCHLD);
    say_ready();
    expect(sigwaitinfo(&set, NULL), SIGUSR1, "sigwaitinfo");
    sigpending(&set);
    expect(sigismember(&set, SIGCHLD), 0, "asking for SIGCHLD");
}

static void locks(void)
{
    grow_until_forked();
    int file = open(variant, O_RDWR | O_CREAT, 0600);
    int sealed = memfd_create("sealed", MFD_ALLOW_SEALING);
    expect(ftruncate(file, PAGE) || ftruncate(sealed, PAGE) || flock(file, LOCK_EX), 0, "locking");
    void *mappings[] = {mmap(NULL, PAGE, PROT_READ, MAP_SHARED, file, 0),
                        mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, sealed, 0),
                        mmap(NULL, PAGE, PROT_READ, MAP_PRIVATE, file, 0)};
    say_ready();
    await_input();
    for (size_t i = 0; i < 3; i++)
        expect(munmap(mappings[i], PAGE), 0, "munmap");
    close(file);
    expect(flock(open(variant, O_RDWR), LOCK_EX | LOCK_NB), 0, "flock");
    expect(fcntl(sealed, F_ADD_SEALS, F_SEAL_WRITE), 0, "sealing");
}

/* ---- Kinds of memory ---- */

static void resizes_aligned(void)
{
    g_kept = realloc(memalign(strtoul(variant, NULL, 10), 16 * MIB), MIB);
    for (int i = 0; i < 4; i++)
        g_dropped = malloc(3 * MIB);
    g_dropped = NULL;
}

static void has_ring(void)
{
    expect(syscall(SYS_io_setup, 1, &(unsigned long){0}), 0, "io_setup");
}

static void has_huge_pages(void)
{
    grow_until_forked();
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_HUGETLB | MAP_NORESERVE;
    expect(mmap(NULL, 2 * MIB, PROT_READ | PROT_WRITE, flags, -1, 0) != MAP_FAILED, 1, "mmap");
}

static __attribute__((noinline)) void wipe_stack(void)
{
    char frame[8192];
    explicit_bzero(frame, sizeof frame);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
        int only_prepares;
    } habits[] = {{"sends", sends, 0},
                  {"receives", receives, 0},
                  {"fills_pipe", fills_pipe, 0},
                  {"writes_to_pipe", writes_to_pipe, 0},
                  {"forbids_restart", forbids_restart, 0},
                  {"execs", execs, 0},
                  {"minds_children", minds_children, 0},
                  {"locks", locks, 0},
                  {"resizes_aligned", resizes_aligned, 1},
                  {"has_ring", has_ring, 1},
                  {"has_huge_pages", has_huge_pages, 1}};
    variant = argc > 2 ? argv[2] : "";
    g_kept = malloc(1);
    for (size_t i = 0; i < sizeof habits / sizeof *habits; i++) {
        if (strcmp(argv[1], habits[i].name) != 0)
            continue;
        habits[i].run();
        if (habits[i].only_prepares) {
            wipe_stack();
            say_ready();
            await_input();
        }
        return 0;
    }
    return 2;
}
