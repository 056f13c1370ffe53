// Sets up one thing that an exact verdict stumbles over, hides a group of blocks, and prints how
// many percent of it are evicted.
#include "parked.h"
#include <sched.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

static struct group group;
static int ends[2], sockets[2];
static char bytes[PAGE];

static void secret_memory(void)
{
    enum { MEMFD_SECRET = 447 };
    int file = (int)syscall(MEMFD_SECRET, 0);
    if (file < 0)
        skip("no memfd_secret");
    CHECK(ftruncate(file, PAGE) == 0);
    char *secret = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    CHECK(secret != MAP_FAILED && mprotect(memset(secret, 1, PAGE), PAGE, PROT_NONE) == 0);
}

static void *splice_out(void *unused)
{
    splice(ends[0], NULL, sockets[0], NULL, PAGE, 0);
    return NULL;
}

static void fill_pipe_and_socket(void)
{
    void *message[PAGE / sizeof(void *)] = {allocate(8)};
    CHECK(write(ends[1], message, PAGE) == PAGE);
    while (send(sockets[0], bytes, PAGE, MSG_DONTWAIT) > 0)
        continue;
}

static void blocked_splice(void)
{
    fill_pipe_and_socket();
    start_thread(splice_out, NULL);
    usleep(20000);
}

// The collector's threads have to follow a change of user, which one that waits on the pipe cannot.
static void foreign_splice(void)
{
    fill_pipe_and_socket();
    pid_t child = fork();
    if (child == 0) {
        splice_out(NULL);
        _exit(0);
    }
    usleep(20000);
    collect_thoroughly();
    CHECK(setuid(getuid()) == 0 && kill(child, SIGKILL) == 0);
    wait_status(child);
}

static void *unshare_descriptors(void *unused)
{
    if (unshare(CLONE_FILES) != 0)
        skip("unshare is not permitted");
    return NULL;
}

static void two_descriptor_tables(void)
{
    join_thread(start_thread(unshare_descriptors, NULL));
}

static void *register_for_ever(void *unused)
{
    int poller = epoll_create1(0), watched = eventfd(0, 0);
    struct epoll_event event = {EPOLLIN, {.ptr = allocate(8)}};
    for (int verb = EPOLL_CTL_ADD;; verb = EPOLL_CTL_MOD)
        CHECK(epoll_ctl(poller, verb, watched, &event) == 0);
    return NULL;
}

// Some of the children find a registration half recorded.
static void inline_forks(void)
{
    start_thread(register_for_ever, NULL);
    for (int i = 0; i < 100; i++) {
        pid_t child = (pid_t)inline_syscall(SYS_fork, 0, 0, 0, 0);
        if (child == 0) {
            escape(allocate(MIB));
            inline_syscall(SYS_exit_group, gleaner_collect() != GLEANER_OK, 0, 0, 0);
        }
        CHECK(wait_status(child) == 0);
    }
}

static void send_inline(void *block, size_t size)
{
    CHECK(inline_syscall(SYS_write, ends[1], (long)&block, sizeof block, 0) == sizeof block);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*set_up)(void);
    } obstacles[] = {{"secret_memory", secret_memory},
                     {"blocked_splice", blocked_splice},
                     {"foreign_splice", foreign_splice},
                     {"two_descriptor_tables", two_descriptor_tables},
                     {"inline_forks", inline_forks}};
    CHECK(argc == 2 && pipe(ends) == 0 && socketpair(AF_UNIX, SOCK_STREAM, 0, sockets) == 0);
    for (size_t i = 0; i < COUNT(obstacles); i++)
        if (!strcmp(argv[1], obstacles[i].name))
            obstacles[i].set_up();
    group_add(&group, 8 * PAGE, strcmp(argv[1], "held_by_pipe") ? NULL : send_inline);
    collect_thoroughly();
    printf("%zu\n", group_evicted_percent(&group));
    group_check(&group);
}
