// shared_wrapper SIZE MIB: leaks that many MiB through an xmalloc, from which another caller takes
// one block in a hundred for good. Prints how many bytes more are resident at the end, those aside.
#include "parked.h"

struct entry {
    struct entry *next;
    size_t serial;
};

static struct entry *table;

static NOINLINE void *xmalloc(size_t size)
{
    return memset(allocate(size), 0xdb, size);
}

static NOINLINE void remember(size_t size, size_t serial)
{
    struct entry *entry = xmalloc(size);
    *entry = (struct entry){table, serial};
    table = entry;
}

static NOINLINE void leak(size_t size)
{
    *(volatile char *)xmalloc(size) = 1;
}

static long resident_bytes(void)
{
    long pages;
    FILE *file = fopen("/proc/self/statm", "r");
    CHECK(file && fscanf(file, "%*d %ld", &pages) == 1 && fclose(file) == 0);
    return pages * (long)PAGE;
}

int main(int argc, char **argv)
{
    size_t size = atoi(argv[1]), rounds = atoi(argv[2]) * MIB / size / 99;
    long before = resident_bytes();
    for (size_t round = 0; round < rounds; round++) {
        remember(size, round);
        for (int i = 0; i < 99; i++)
            leak(size);
    }
    printf("%ld\n", resident_bytes() - before - (long)(rounds * size));
    for (struct entry *entry = table; entry; entry = entry->next)
        CHECK(entry->serial == --rounds);
    CHECK(rounds == 0);
}
