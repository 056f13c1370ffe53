// Runs two threads with no room for queued signals.
#include "case.h"
#include <sys/resource.h>

int main(void)
{
    CHECK(setrlimit(RLIMIT_SIGPENDING, &(struct rlimit){0, 0}) == 0);
    churner_start(LEAK_BYTES / 2);
    churn_with_locals(LEAK_BYTES / 2);
    churner_join();
}
