// Maps far more of some files than they hold, to grow them later, as embedded databases do.
#include "case.h"

int main(void)
{
    void **last_pages[8];
    for (size_t i = 0; i < COUNT(last_pages); i++) {
        char name[] = "databaseXXXXXX";
        int fd = mkstemp(name);
        CHECK(fd >= 0 && unlink(name) == 0 && ftruncate(fd, (off_t)((i + 1) * PAGE)) == 0);
        char *mapping = mmap(NULL, 64 * MIB, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
        CHECK(mapping != MAP_FAILED);
        last_pages[i] = (void **)(mapping + i * PAGE);
        plant_canaries(last_pages[i], CANARIES);
        // Now the only pointers are on the disk.
        CHECK(fsync(fd) == 0 && madvise(mapping, 64 * MIB, MADV_DONTNEED) == 0);
        CHECK(posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED) == 0);
    }
    scrub();
    churn(LEAK_BYTES);
    for (size_t i = 0; i < COUNT(last_pages); i++)
        check_canaries(last_pages[i], CANARIES);
}
