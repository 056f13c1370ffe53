// Keeps a writable file mapping that extends past the end of the file, where any
// access raises SIGBUS, as LMDB and SQLite's mmap mode do.
#include "case.h"

int main(void)
{
    int fd = memfd_create("database", 0);
    CHECK(fd >= 0 && ftruncate(fd, MIB) == 0);
    char *shared = mmap(NULL, MIB, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    char *private = mmap(NULL, MIB, PROT_READ | PROT_WRITE, MAP_PRIVATE, fd, 0);
    CHECK(shared != MAP_FAILED && private != MAP_FAILED);
    memset(shared, 's', MIB);
    memset(private, 'p', MIB);
    churn(LEAK_BYTES / 4);
    CHECK(ftruncate(fd, PAGE) == 0);
    churn(LEAK_BYTES / 4 * 3);
    CHECK(is_filled(shared, 's', PAGE) && is_filled(private, 'p', PAGE));
}
