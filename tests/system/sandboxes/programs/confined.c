// confined SCENE MIB
// Leaks MIB in one of several scenes, and checks that it notices nothing of the collector's.
// flags: -lrt
#include "sandbox.h"
#include <mqueue.h>
#include <sched.h>
#include <sys/mount.h>

static size_t leak_bytes;
static volatile sig_atomic_t signals;

static void count_signal(int number)
{
    signals++;
}

static void *leak(void *unused)
{
    churn_with_locals(leak_bytes);
    return NULL;
}

// Makes next to no system call of its own.
static void plain(void)
{
    set_handler(SIGCHLD, count_signal);
    set_handler(SIGSYS, count_signal);
    escape(map_anonymous(PAGE, PROT_READ | PROT_WRITE, MAP_SHARED));
    leak(NULL);
    CHECK(signals == 0);
}

static void threaded(void)
{
    set_handler(SIGCHLD, count_signal);
    escape(map_anonymous(PAGE, PROT_READ | PROT_WRITE, MAP_SHARED));
    join_thread(start_thread(leak, NULL));
    CHECK(signals == 0 && waitpid(-1, NULL, WNOHANG | __WALL) == -1 && errno == ECHILD);
}

static void sparse_shared_memory(void)
{
    escape(map_anonymous(2048 * MIB, PROT_READ | PROT_WRITE, MAP_SHARED));
    leak(NULL);
}

// The worker cannot open its pagemap.
static void worker_after_setuid(void)
{
    if (setgid(NOBODY) != 0 || setuid(NOBODY) != 0)
        skip("needs root");
    pid_t child = fork();
    if (child == 0)
        threaded();
    else
        CHECK(wait_status(child) == 0);
}

static void kill_inline_for(unsigned number, long flags)
{
    struct sock_fprog program = ONE_CALL_FILTER(number, SECCOMP_RET_KILL_PROCESS);
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    CHECK(inline_syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, (long)&program, 0) == 0);
}

static void inline_filter_first(void)
{
    kill_inline_for(SYS_fadvise64, 0);
    leak(NULL);
}

// For options that start the collector's threads at once.
static void inline_filter_on_all_threads(void)
{
    kill_inline_for(SYS_fadvise64, SECCOMP_FILTER_FLAG_TSYNC);
    leak(NULL);
}

static void own_filter(void)
{
    filter_call(SYS_fadvise64, SECCOMP_RET_KILL_PROCESS);
    leak(NULL);
}

static void jail_with_filter(void)
{
    enter_jail();
    filter_call(SYS_ptrace, SECCOMP_RET_ERRNO | EPERM);
}

static void jail_then_inline_filter_on_all_threads(void)
{
    jail_with_filter();
    kill_inline_for(SYS_mount, SECCOMP_FILTER_FLAG_TSYNC);
    leak(NULL);
}

static void jail_then_own_descriptors(void)
{
    enter_jail();
    CHECK(unshare(CLONE_FILES) == 0);
    leak(NULL);
}

static void jail_then_namespace(void)
{
    int names = open("/proc/self/ns/uts", O_RDONLY);
    jail_with_filter();
    if (setns(names, CLONE_NEWUTS) != 0)
        skip("setns is not permitted");
    leak(NULL);
}

static void leak_before_init_starts(long unshared)
{
    if (unshared != 0)
        skip("needs root");
    leak(NULL);
    pid_t child = fork();
    if (child == 0)
        _exit(getpid() != 1);
    CHECK(wait_status(child) == 0);
}

static void new_pid_namespace(void)
{
    leak_before_init_starts(unshare(CLONE_NEWPID));
}

static void inline_pid_namespace(void)
{
    leak_before_init_starts(inline_syscall(SYS_unshare, CLONE_NEWPID, 0, 0, 0));
}

// As before Linux 3.17.
static void proc_without_thread_self(void)
{
    if (unshare(CLONE_NEWNS) != 0 || mount("", "/", "", MS_REC | MS_PRIVATE, NULL) != 0)
        skip("needs root");
    CHECK(mount("/proc", "/mnt", "", MS_BIND | MS_REC, NULL) == 0);
    CHECK(mount("", "/proc", "tmpfs", 0, NULL) == 0 && symlink("/mnt/self", "/proc/self") == 0);
    leak(NULL);
}

static void child_in_jail(void)
{
    enter_jail();
    pid_t child = fork();
    if (child == 0) {
        threaded();
        _exit(0);
    }
    CHECK(wait_status(child) == 0);
}

// Each has rested for longer than a short period when its collector starts.
static void children_that_start_late(void)
{
    for (int i = 0; i < 16; i++) {
        pid_t child = fork();
        if (child == 0) {
            usleep(15000);
            leak(NULL);
            _exit(0);
        }
        CHECK(wait_status(child) == 0);
    }
}

static mqd_t watch_queue(int lowest_fd)
{
    char name[32];
    snprintf(name, sizeof name, "/gleaner-%d", getpid());
    mqd_t queue = mq_open(name, O_RDWR | O_CREAT | O_EXCL, 0600, NULL);
    if (queue < 0)
        skip("no message queues");
    CHECK(mq_unlink(name) == 0 && (queue = fcntl(queue, F_DUPFD, lowest_fd)) >= 0);
    CHECK(mq_notify(queue, &(struct sigevent){.sigev_notify = SIGEV_NONE}) == 0);
    return queue;
}

static void registrations_and_locks(void)
{
    mqd_t queues[] = {watch_queue(0), watch_queue(300)};
    int file = open("locked", O_RDWR | O_CREAT, 0600), ends[2];
    CHECK(lockf(file, F_LOCK, 0) == 0 && pipe2(ends, O_NONBLOCK) == 0);
    int high_end = fcntl(ends[1], F_DUPFD, 400);
    leak(NULL);
    filter_call(SYS_ptrace, SECCOMP_RET_ERRNO | EPERM); // new threads have to inherit it
    for (size_t i = 0; i < COUNT(queues); i++)
        CHECK(mq_notify(queues[i], &(struct sigevent){.sigev_notify = SIGEV_NONE}) == -1 &&
              errno == EBUSY);
    CHECK(close(ends[1]) == 0 && close(high_end) == 0 && read(ends[0], &(char){0}, 1) == 0);
    pid_t child = fork();
    if (child == 0)
        _exit(lockf(file, F_TEST, 0) == 0);
    CHECK(wait_status(child) == 0);
}

#define SCENE(name) \
    {               \
#name, name \
    }

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*play)(void);
    } scenes[] = {
        SCENE(plain),
        SCENE(threaded),
        SCENE(sparse_shared_memory),
        SCENE(worker_after_setuid),
        SCENE(inline_filter_first),
        SCENE(inline_filter_on_all_threads),
        SCENE(own_filter),
        SCENE(jail_then_inline_filter_on_all_threads),
        SCENE(jail_then_own_descriptors),
        SCENE(jail_then_namespace),
        SCENE(new_pid_namespace),
        SCENE(inline_pid_namespace),
        SCENE(proc_without_thread_self),
        SCENE(child_in_jail),
        SCENE(children_that_start_late),
        SCENE(registrations_and_locks),
    };
    CHECK(argc == 3);
    leak_bytes = strtoul(argv[2], NULL, 10) * MIB;
    size_t i = 0;
    while (strcmp(scenes[i].name, argv[1]) != 0)
        CHECK(++i < COUNT(scenes));
    scenes[i].play();
}
