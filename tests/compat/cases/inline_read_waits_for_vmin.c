// A read from a raw terminal returns only once VMIN bytes have arrived, also by an inline call.
#include "kernel.h"
#include <fcntl.h>
#include <termios.h>

static int master;

static void *type(void *unused)
{
    CHECK(write(master, "ab", 2) == 2);
    usleep(50000);
    churn(LEAK_BYTES);
    CHECK(write(master, "cdefgh", 6) == 6);
    return NULL;
}

int main(void)
{
    char bytes[8];
    struct termios mode;
    master = posix_openpt(O_RDWR | O_NOCTTY);
    if (master < 0)
        skip("no terminals");
    CHECK(unlockpt(master) == 0);
    int terminal = open(ptsname(master), O_RDWR | O_NOCTTY);
    CHECK(tcgetattr(terminal, &mode) == 0);
    cfmakeraw(&mode);
    mode.c_cc[VMIN] = sizeof bytes;
    CHECK(tcsetattr(terminal, TCSANOW, &mode) == 0);
    pthread_t thread = start_thread(type, NULL);
    CHECK(inline_syscall(SYS_read, terminal, (long)bytes, sizeof bytes, 0) == sizeof bytes);
    CHECK(memcmp(bytes, "abcdefgh", sizeof bytes) == 0);
    join_thread(thread);
}
