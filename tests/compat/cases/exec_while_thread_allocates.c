// Replaces itself 64 times while another thread allocates. No signal, child or
// descriptor that it did not make may reach the new image.
#include "case.h"

static int open_descriptors(void)
{
    int count = 0;
    for (int fd = 0; fd < 4096; fd++)
        count += fcntl(fd, F_GETFD) == 0; // those without close-on-exec
    return count;
}

int main(int argc, char **argv)
{
    int left = argc > 1 ? atoi(argv[1]) : 64;
    int descriptors = argc > 2 ? atoi(argv[2]) : open_descriptors();
    CHECK(open_descriptors() == descriptors);
    CHECK(wait(NULL) == -1 && errno == ECHILD);
    if (left == 0) {
        churn_with_locals(LEAK_BYTES);
        return 0;
    }
    char next[16], count[16];
    snprintf(next, sizeof next, "%d", left - 1);
    snprintf(count, sizeof count, "%d", descriptors);
    churner_start(24 * MIB);
    usleep(hash(left) % 12000);
    execl(argv[0], argv[0], next, count, (char *)NULL);
    CHECK(!"exec failed");
}
