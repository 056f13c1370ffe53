// sendfile into a blocking pipe returns what fits. Asking for the rest would block for ever.
#include "case.h"
#include <sys/sendfile.h>

static int file, ends[2];

static void send_and_drain(void)
{
    static char drained[64 * KIB];
    off_t offset = 0;
    ssize_t sent = sendfile(ends[1], file, &offset, MIB);
    CHECK(sent > 0 && read(ends[0], drained, sizeof drained) == sent);
}

int main(void)
{
    file = memfd_create("contents", 0);
    CHECK(file >= 0 && ftruncate(file, MIB) == 0 && pipe(ends) == 0);
    REPEAT_WHILE_CHURNING(send_and_drain);
}
