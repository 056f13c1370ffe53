// Handles SIGPWR, SIGXCPU, SIGUSR1, SIGUSR2 and every real-time signal itself, as
// systemd, Mono and bash's trap do. Each must arrive exactly as often as it is sent.
#include "case.h"

static int numbers[NSIG] = {SIGPWR, SIGXCPU, SIGUSR1, SIGUSR2}, count = 4, rounds;
static volatile int received[NSIG];

static void handler(int number)
{
    increment(&received[number]);
}

static void raise_each(void)
{
    rounds++;
    for (int i = 0; i < count; i++)
        CHECK(raise(numbers[i]) == 0 && received[numbers[i]] == rounds);
}

int main(void)
{
    for (int number = SIGRTMIN; number <= SIGRTMAX; number++)
        numbers[count++] = number;
    for (int i = 0; i < count; i++)
        set_handler(numbers[i], handler);
    REPEAT_WHILE_CHURNING(raise_each);
}
