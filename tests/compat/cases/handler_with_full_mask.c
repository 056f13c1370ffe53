// A signal handler that runs with every signal blocked writes to the heap, as the
// sample buffers of profilers such as gperftools and the job tables of shells do.
#include "case.h"

static char *samples;
static volatile int handled;

static void record(int number)
{
    samples[hash(handled) % (2 * MIB)] = 1;
    increment(&handled);
}

static void take_signal(void)
{
    int before = handled;
    CHECK(raise(SIGPROF) == 0 && handled == before + 1);
}

int main(void)
{
    struct sigaction action = {.sa_handler = record};
    sigfillset(&action.sa_mask);
    CHECK(sigaction(SIGPROF, &action, NULL) == 0);
    samples = allocate_zeroed(2 * MIB);
    REPEAT_WHILE_CHURNING(take_signal);
}
