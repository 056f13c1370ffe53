// Each thread gives sigaltstack a malloc'ed stack and forgets it, as most crash
// reporters do, and later takes signals on it while another thread allocates.
#include "case.h"

enum { THREADS = 8, STACK_BYTES = 64 * KIB, ID = 5 };
static volatile int installed, phases_done;
static __thread volatile int handled;

static void handler(int number)
{
    increment(&handled);
}

// Returns the stack, inverted. The canary is at the end that no signal frame reaches.
static NOINLINE void *install(void)
{
    stack_t stack = {.ss_sp = canary_fill(allocate(STACK_BYTES), ID), .ss_size = STACK_BYTES};
    if (!hiding)
        CHECK(sigaltstack(&stack, NULL) == 0);
    return invert(stack.ss_sp);
}

static void *worker(void *unused)
{
    void *inverted_stack = install();
    scrub();
    increment(&installed);
    wait_for(&phases_done, 1);
    CHECK_KEPT(canary_intact(invert(inverted_stack), ID));
    for (int sent = 1; phases_done < 2; sent++) {
        CHECK(raise(SIGHUP) == 0 && handled == sent);
        usleep(1000);
    }
    CHECK_KEPT(canary_intact(invert(inverted_stack), ID));
    return NULL;
}

int main(void)
{
    pthread_t threads[THREADS];
    struct sigaction action = {.sa_handler = handler, .sa_flags = SA_ONSTACK};
    CHECK(sigaction(SIGHUP, &action, NULL) == 0);
    ballast_build();
    for (int i = 0; i < THREADS; i++)
        threads[i] = start_thread(worker, NULL);
    wait_for(&installed, THREADS);
    for (int phase = 0; phase < 2; phase++) {
        churn(LEAK_BYTES / 2);
        increment(&phases_done);
    }
    for (int i = 0; i < THREADS; i++)
        join_thread(threads[i]);
}
