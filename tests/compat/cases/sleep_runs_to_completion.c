// Sleeps without a retry loop because it handles no signals, as countless polling
// daemons and rate limiters do.
#include "case.h"

static const struct timespec nap = {0, 30000000};

static void call_nanosleep(void)
{
    double start = now_ms();
    CHECK(nanosleep(&nap, NULL) == 0 && now_ms() - start >= 30);
}

static void call_clock_nanosleep(void)
{
    double start = now_ms();
    CHECK(clock_nanosleep(CLOCK_MONOTONIC, 0, &nap, NULL) == 0 && now_ms() - start >= 30);
}

static void call_usleep(void)
{
    double start = now_ms();
    CHECK(usleep(30000) == 0 && now_ms() - start >= 30);
}

static void call_sleep(void)
{
    double start = now_ms();
    CHECK(sleep(1) == 0 && now_ms() - start >= 1000);
}

int main(void)
{
    REPEAT_WHILE_CHURNING(call_nanosleep, call_clock_nanosleep, call_usleep, call_sleep);
}
