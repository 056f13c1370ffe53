// Suspends an allocating thread with a real-time signal whose handler waits in sigsuspend for a
// standard one, as runtimes and profilers do.
#include "case.h"

static sem_t answers;
static volatile int resumptions;

static void do_nothing(int number)
{
}

static void suspend(int number)
{
    int saved_errno = errno, before = resumptions;
    sigset_t all_but_one;
    sigfillset(&all_but_one);
    sigdelset(&all_but_one, SIGUSR2);
    sem_post(&answers);
    while (resumptions == before)
        sigsuspend(&all_but_one);
    sem_post(&answers);
    errno = saved_errno;
}

static void *work(void *unused)
{
    churner_main((void *)LEAK_BYTES);
    while (pause())
        continue;
    return NULL;
}

static void signal_and_wait(pthread_t thread, int number)
{
    CHECK(pthread_kill(thread, number) == 0 && sem_wait(&answers) == 0);
}

int main(void)
{
    struct sigaction action = {.sa_handler = suspend};
    sigfillset(&action.sa_mask);
    CHECK(sem_init(&answers, 0, 0) == 0 && sigaction(SIGRTMIN, &action, NULL) == 0);
    set_handler(SIGUSR2, do_nothing);
    pthread_t worker = start_thread(work, NULL);
    while (churner_running()) {
        signal_and_wait(worker, SIGRTMIN);
        increment(&resumptions);
        signal_and_wait(worker, SIGUSR2);
        usleep(300);
    }
}
