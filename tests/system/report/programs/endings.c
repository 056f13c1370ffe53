/* Leaks, and then ends in a way that could cost the report. */
#include "scenes.h"

#include <pthread.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static void closes_everything(void)
{
    REQUIRE(chdir("/") == 0);
    fclose(stderr);
    closefrom(0);
}

static void has_no_descriptor_left(void)
{
    REQUIRE(setrlimit(RLIMIT_NOFILE, &(struct rlimit){64, 64}) == 0);
    while (dup(0) >= 0)
        continue;
}

static void skips_handlers(void)
{
    _exit(0);
}

static void fails_to_exec(void)
{
    REQUIRE(execl("/", "/", NULL) < 0);
}

static void waits_after_failing_to_exec(void)
{
    fails_to_exec();
    wait_for_test();
}

static void *allocate_for_ever(void *unused)
{
    for (;;) {
        void *block = malloc(500);
        lose(block);
        free(block);
    }
    return unused;
}

static void leaves_a_thread_running(void)
{
    pthread_t thread;
    REQUIRE(pthread_create(&thread, NULL, allocate_for_ever, NULL) == 0);
    usleep(10000);
}

static void ends_its_last_thread(void)
{
    pthread_exit(NULL);
}

static void raises_again(int number)
{
    signal(number, SIG_DFL);
    raise(number);
}

static void waits_with_a_handler(void)
{
    signal(SIGTERM, raises_again);
    wait_for_test();
}

static void forks(void)
{
    if (fork() == 0)
        leak(200);
    else
        wait(NULL);
}

int main(int argc, char **argv)
{
    (void)argc;
    static const struct scene scenes[] = {
        {"closes_everything", closes_everything},
        {"has_no_descriptor_left", has_no_descriptor_left},
        {"skips_handlers", skips_handlers},
        {"leaves_a_thread_running", leaves_a_thread_running},
        {"ends_its_last_thread", ends_its_last_thread},
        {"fails_to_exec", fails_to_exec},
        {"waits_after_failing_to_exec", waits_after_failing_to_exec},
        {"waits", wait_for_test},
        {"waits_with_a_handler", waits_with_a_handler},
        {"forks", forks},
        {0},
    };
    leak(100);
    return play(scenes, argv[1]);
}
