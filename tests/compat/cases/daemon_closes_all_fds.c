// Closes every descriptor and counts on the next ones being 0, 1, 2 and 3, as the
// traditional daemon start-up does. Exits with 10 + n if descriptor n was taken.
#include "case.h"

int main(void)
{
    churn(LEAK_BYTES / 8);
    closefrom(3);
    for (int fd = 0; fd < 1024; fd++)
        close(fd);
    churn_with_locals(LEAK_BYTES / 8);
    for (int fd = 0; fd < 4; fd++)
        if (open("/dev/null", O_RDWR) != fd)
            return 10 + fd;
    churner_start(LEAK_BYTES / 4 * 3);
    while (churner_running())
        if (open("/dev/null", O_RDWR) != 4 || close(4) != 0)
            return 14;
    churner_join();
}
