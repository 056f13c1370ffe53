// LeakSanitizer's check must not blame a block that only an unread datagram points to.
#include "case.h"

#include <sys/socket.h>

int leak_check(void) __asm__("__lsan_do_recoverable_leak_check") __attribute__((weak));

enum { MESSAGES = 8 };
static int ends[2];

static NOINLINE void send_canaries(void)
{
    for (size_t id = 0; id < MESSAGES; id++) {
        void *canary = canary_new(id);
        CHECK(send(ends[0], &canary, sizeof canary, 0) == sizeof canary);
    }
}

int main(void)
{
    CHECK(socketpair(AF_UNIX, SOCK_DGRAM, 0, ends) == 0);
    send_canaries();
    scrub();
    CHECK(!leak_check || leak_check() == 0);
    churn(LEAK_BYTES / 4);
    for (size_t id = 0; id < MESSAGES; id++) {
        void *canary = NULL;
        CHECK(recv(ends[1], &canary, sizeof canary, 0) == sizeof canary);
        CHECK(canary_intact(canary, id));
    }
}
