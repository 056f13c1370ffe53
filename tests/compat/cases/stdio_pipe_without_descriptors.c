// Queues jobs in its own pipe through stdio, and then forbids itself new descriptors, so that
// nothing can look into the pipe.
#include "case.h"
#include <sys/resource.h>

static NOINLINE void send_canaries(FILE *stream)
{
    void *slots[CANARIES];
    plant_canaries(slots, CANARIES);
    CHECK(setvbuf(stream, NULL, _IONBF, 0) == 0 && fwrite(slots, sizeof slots, 1, stream) == 1);
}

int main(void)
{
    int ends[2];
    void *slots[CANARIES];
    CHECK(pipe(ends) == 0);
    send_canaries(fdopen(ends[1], "w"));
    scrub();
    struct rlimit usual;
    CHECK(getrlimit(RLIMIT_NOFILE, &usual) == 0);
    CHECK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, usual.rlim_max}) == 0);
    churn(32 * MIB);
    CHECK(setrlimit(RLIMIT_NOFILE, &usual) == 0);
    churn(LEAK_BYTES);
    CHECK(read(ends[0], slots, sizeof slots) == sizeof slots);
    check_canaries(slots, CANARIES);
}
