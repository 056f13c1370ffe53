/* witness BALLAST_MIB spins|polls: one thread that keeps known values in its registers, its flags
 * and its red zone while it spins or sleeps, and checks them. It ends at SIGUSR1. */
// flags: -mno-red-zone
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define REGISTERS "rax, rdi, rsi, rdx, rcx, r8, r9, r10, r11"

char *g_ballast;
static volatile sig_atomic_t finished;

static void finish(int number)
{
    finished = 1;
}

/* The carry flag stays set through the inner loop. Returns whether all was as it had been left. */
static int spin(void)
{
    long turns = 100000;
    __asm__ volatile(".set value, 100\n"
                     ".irp name, " REGISTERS "\n"
                     "mov $value, %%\\name\n mov %%\\name, 8 * (value - 100) - 128(%%rsp)\n"
                     ".set value, value + 1\n"
                     ".endr\n"
                     "stc\n"
                     "1: jnc 2f\n dec %0\n jnz 1b\n"
                     ".set value, 100\n"
                     ".irp name, " REGISTERS "\n"
                     "cmp $value, %%\\name\n jne 2f\n"
                     "cmp %%\\name, 8 * (value - 100) - 128(%%rsp)\n jne 2f\n"
                     ".set value, value + 1\n"
                     ".endr\n"
                     "dec %0\n"
                     "2:"
                     : "+b"(turns)
                     :
                     : "rax", "rdi", "rsi", "rdx", "rcx", "r8", "r9", "r10", "r11", "cc");
    return turns == -1;
}

int main(int argc, char **argv)
{
    size_t ballast = strtoul(argv[1], NULL, 10) << 20;
    g_ballast = memset(malloc(ballast), 1, ballast);
    signal(SIGUSR1, finish);
    puts("ready");
    fflush(stdout);
    if (strcmp(argv[2], "polls") == 0)
        return !(poll(NULL, 0, 600000) < 0 && errno == EINTR && finished);
    while (!finished)
        if (!spin())
            return 1;
    return 0;
}
