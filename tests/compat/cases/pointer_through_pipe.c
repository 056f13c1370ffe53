// Queues work by writing a pointer into a pipe and reading it back later, as
// libevent programs and Kamailio's async workers do.
#include "case.h"

static int ends[2];

static NOINLINE void enqueue(size_t id)
{
    void *job = stow(canary_new(id));
    CHECK(write(ends[1], &job, sizeof job) == sizeof job);
}

int main(void)
{
    CHECK(pipe(ends) == 0);
    for (size_t i = 0; i < CANARIES; i++)
        enqueue(i);
    scrub();
    churn(LEAK_BYTES);
    for (size_t i = 0; i < CANARIES; i++) {
        void *job;
        CHECK(read(ends[0], &job, sizeof job) == sizeof job);
        CHECK_KEPT(canary_intact(unstow(job), i));
    }
}
