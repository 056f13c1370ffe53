// Reads from pipes and files into long-lived heap buffers with read, readv and
// pread, as cat, rsync and every database do.
#include "case.h"
#include <sys/uio.h>

static int ends[2], file;

static void transfer(void)
{
    static char sent[PAGE];
    memset(sent, sent[0] + 1, PAGE);

    char *buffer = cold_buffer();
    CHECK(write(ends[1], sent, PAGE) == PAGE && read(ends[0], buffer, PAGE) == PAGE);
    CHECK(memcmp(buffer, sent, PAGE) == 0);

    struct iovec parts[] = {{cold_buffer(), PAGE / 2}, {cold_buffer(), PAGE / 2}};
    CHECK(write(ends[1], sent, PAGE) == PAGE && readv(ends[0], parts, 2) == PAGE);
    CHECK(is_filled(parts[0].iov_base, sent[0], PAGE / 2) &&
          is_filled(parts[1].iov_base, sent[0], PAGE / 2));

    buffer = cold_buffer();
    CHECK(pwrite(file, sent, PAGE, 0) == PAGE && pread(file, buffer, PAGE, 0) == PAGE);
    CHECK(memcmp(buffer, sent, PAGE) == 0);
}

int main(void)
{
    file = memfd_create("data", 0);
    CHECK(file >= 0 && pipe(ends) == 0);
    REPEAT_WHILE_CHURNING(transfer);
}
