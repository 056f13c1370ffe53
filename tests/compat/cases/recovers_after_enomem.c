// Meets ENOMEM time and again, drops its data without freeing it, and goes on. Under glibc there
// is then nothing to go on with, nor under parking, which keeps the addresses.
// only-mode: collect
#include "case.h"
#include <sys/resource.h>

enum { BLOCK = 200000 };
static void *volatile table[4096];

static NOINLINE void fill_and_drop(size_t refusals)
{
    size_t count = 0;
    while (refusals > 0) {
        table[count] = malloc(BLOCK);
        refusals -= !table[count];
        count += table[count] != NULL;
        CHECK(count < COUNT(table));
    }
    while (count > 0)
        table[--count] = NULL;
}

int main(void)
{
    bool collected = getenv("LD_PRELOAD") != NULL;
    CHECK(setrlimit(RLIMIT_AS, &(struct rlimit){110 * MIB, 110 * MIB}) == 0);
    fill_and_drop(10);
    scrub();
    if (collected) {
        for (size_t i = 0; i < LEAK_BYTES / BLOCK; i++)
            allocate(BLOCK);
    }
    fill_and_drop(200000); // this must not take a cycle each time
}
