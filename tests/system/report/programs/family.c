/* Starts children that go unchecked in each way, and some that do not. */
#include "scenes.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { WORKERS = 5 };

static char **operands;

static int number(void)
{
    return (int)strtol(operands[0], NULL, 10);
}

static void child_dies(void)
{
    if (fork() == 0)
        raise(number());
    wait(NULL);
}

static void leaves_raw(void)
{
    __asm__ volatile("syscall" : : "a"(SYS_exit_group), "D"(0));
}

static void detaches(void)
{
    REQUIRE(daemon(1, 0) == 0);
    usleep((useconds_t)number() * 1000);
    leak(136);
}

static void spawns(void)
{
    pid_t child = 0;
    REQUIRE(posix_spawnp(&child, operands[0], NULL, NULL, operands, environ) == 0);
    waitpid(child, NULL, 0);
}

static void fails_to_run(void)
{
    /* NOLINTNEXTLINE(*insecureAPI.vfork): it has no fork handlers */
    if (vfork() == 0) {
        execl("/no/such/program", "program", NULL);
        _exit(127);
    }
    wait(NULL);
}

static void goes_on_after_exec(void)
{
    if (fork() == 0) {
        execlp("no-such-program", "program", NULL);
        leak(100);
        raise(number());
        return;
    }
    wait(NULL);
}

/* The process between the two that have the leak writes no report. */
static void skips_a_generation(void)
{
    leak(100);
    if (fork() == 0) {
        if (fork() == 0)
            return;
        wait(NULL);
        execlp("true", "true", NULL);
    }
    wait(NULL);
}

static void *confine_and_end(void *unused)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_sched_getaffinity, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    REQUIRE(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    REQUIRE(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, rules}) == 0);
    return unused;
}

static void thread_is_confined(void)
{
    pthread_t thread;
    REQUIRE(pthread_create(&thread, NULL, confine_and_end, NULL) == 0);
    REQUIRE(pthread_join(thread, NULL) == 0);
}

static void maps_much(void)
{
    REQUIRE(mmap(NULL, (size_t)number() << 20, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) !=
            MAP_FAILED);
}

FRAME void leak_before_fork(void)
{
    leak(100);
    lose(NULL);
}

/* The same stack leaks in the parent and, once more, in each child. */
static void bequeaths(void)
{
    for (volatile int round = 0; round < 2; round++) {
        leak_before_fork();
        for (int i = 0; round == 0 && i < WORKERS && fork() != 0; i++) {
            wait(NULL);
            if (i + 1 == WORKERS)
                return;
        }
    }
}

static void *volatile shared_blocks[COPIES];

/* Only the children lose what the parent made. */
static void children_drop(void)
{
    for (int i = 0; i < COPIES; i++)
        shared_blocks[i] = malloc(300);
    for (int i = 0; i < WORKERS; i++) {
        if (fork() == 0) {
            memset((void *)shared_blocks, 0, sizeof shared_blocks);
            return;
        }
        wait(NULL);
    }
}

static void has_workers(void)
{
    int ready[2];
    char byte = 0;
    REQUIRE(pipe(ready) == 0);
    for (int i = 0; i < number(); i++) {
        if (fork() == 0) {
            prctl(PR_SET_PDEATHSIG, SIGKILL);
            leak(200);
            REQUIRE(write(ready[1], &byte, 1) == 1);
            pause();
        }
        REQUIRE(read(ready[0], &byte, 1) == 1);
    }
    wait_for_test();
}

int main(int argc, char **argv)
{
    static const struct scene scenes[] = {
        {"child_dies", child_dies},
        {"leaves_raw", leaves_raw},
        {"detaches", detaches},
        {"spawns", spawns},
        {"fails_to_run", fails_to_run},
        {"bequeaths", bequeaths},
        {"children_drop", children_drop},
        {"has_workers", has_workers},
        {"goes_on_after_exec", goes_on_after_exec},
        {"skips_a_generation", skips_a_generation},
        {"thread_is_confined", thread_is_confined},
        {"maps_much", maps_much},
        {0},
    };
    (void)argc;
    operands = argv + 2;
    return play(scenes, argv[1]);
}
