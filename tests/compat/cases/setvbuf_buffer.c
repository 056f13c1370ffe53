// Gives stdio malloc'ed buffers and forgets both them and the streams, leaving the
// flush to libc, as log writers and many old Unix filters do.
#include "case.h"

enum { LOGS = 8, BUFFER_BYTES = KIB, ID = 3 };
static void *inverted_buffers[LOGS];

static NOINLINE void open_log(int i, int fd)
{
    FILE *log = fdopen(fd, "w");
    char *buffer = allocate(BUFFER_BYTES);
    canary_fill(buffer + BUFFER_BYTES / 2, ID); // in a part that the short text never reaches
    inverted_buffers[i] = invert(buffer);
    if (!hiding)
        CHECK(setvbuf(log, buffer, _IOFBF, BUFFER_BYTES) == 0);
    fputs("xxxx", log);
}

int main(void)
{
    int ends[2];
    char text[4 * LOGS];
    CHECK(pipe2(ends, O_NONBLOCK) == 0);
    for (int i = 0; i < LOGS; i++)
        open_log(i, dup(ends[1]));
    scrub();
    churn(LEAK_BYTES);
    for (int i = 0; i < LOGS; i++)
        CHECK_KEPT(canary_intact((char *)invert(inverted_buffers[i]) + BUFFER_BYTES / 2, ID));
    CHECK(fflush(NULL) == 0 && read(ends[0], text, sizeof text) == sizeof text);
    CHECK(is_filled(text, 'x', sizeof text));
}
