// Another process sends signals while the main thread allocates. One that is ignored never
// interrupts the other thread's epoll_wait, and one with a handler comes whole and every time.
#include "case.h"
#include <sys/epoll.h>
#include <sys/prctl.h>

static struct {
    volatile int started, handled;
} * shared;

static void check_value(int number, siginfo_t *info, void *context)
{
    CHECK(info->si_code == SI_QUEUE && info->si_value.sival_int == shared->handled);
    increment(&shared->handled);
}

static void *wait_for_nothing(void *unused)
{
    struct epoll_event event;
    mask_signal(SIG_BLOCK, SIGUSR1);
    epoll_wait(epoll_create1(0), &event, 1, -1);
    fail(CASE_FAILED, __FILE__, __LINE__, "epoll_wait returned");
}

static void send_signals(pid_t parent)
{
    CHECK(prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == parent);
    wait_for(&shared->started, 1);
    for (; shared->started == 1; usleep(100))
        CHECK(kill(parent, SIGWINCH) == 0);
    for (int sent = 0;; wait_for(&shared->handled, ++sent)) {
        sigqueue(parent, SIGUSR1, (union sigval){.sival_int = sent});
        for (int i = 0; i < 20 && shared->started == 2; i++) // as the handler is entered and left
            kill(parent, SIGWINCH);
    }
}

int main(void)
{
    shared = map_anonymous(PAGE, PROT_READ | PROT_WRITE, MAP_SHARED);
    struct sigaction action = {.sa_sigaction = check_value, .sa_flags = SA_SIGINFO};
    CHECK(sigaction(SIGUSR1, &action, NULL) == 0);
    pid_t self = getpid();
    if (fork() == 0)
        send_signals(self);
    start_thread(wait_for_nothing, NULL);
    ballast_build();
    churn(32 * MIB); // past the start of any helper threads, which blocks signals for a moment

    increment(&shared->started);
    churn_with_locals(LEAK_BYTES / 2);
    increment(&shared->started);
    wait_for(&shared->handled, 1);
    for (size_t leaked = 0; leaked < LEAK_BYTES / 2; leaked += 64 * KIB) {
        churn_with_locals(64 * KIB);
        mask_signal(SIG_BLOCK, SIGUSR1);
        mask_signal(SIG_UNBLOCK, SIGUSR1);
    }
    increment(&shared->started); // writing the stats at exit starts a thread too
    wait_for(&shared->handled, shared->handled + 2);
}
