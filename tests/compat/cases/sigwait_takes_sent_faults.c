// Blocks every signal, and takes them in one thread with sigwait: SIGSEGV and SIGBUS too.
#include "case.h"

static sigset_t all;
static volatile int sent, taken;

static void *take(void *unused)
{
    for (int number;; increment(&taken)) {
        wait_for(&sent, taken + 1);
        CHECK(sigwait(&all, &number) == 0 && number == (taken % 2 ? SIGBUS : SIGSEGV));
    }
}

static void send_one(void)
{
    CHECK(kill(getpid(), sent % 2 ? SIGBUS : SIGSEGV) == 0);
    increment(&sent);
    wait_for(&taken, sent);
}

int main(void)
{
    CHECK(sigfillset(&all) == 0 && sigprocmask(SIG_BLOCK, &all, NULL) == 0);
    start_thread(take, NULL);
    REPEAT_WHILE_CHURNING(send_one);
}
