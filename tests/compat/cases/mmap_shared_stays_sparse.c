// Has large shared mappings that it never touches. They must not come into memory.
// only-mode: park
#include "case.h"

enum { BYTES = 32 * MIB };

static void check_is_absent(void *memory)
{
    static unsigned char resident[BYTES / PAGE];
    CHECK(mincore(memory, BYTES, resident) == 0 && is_filled(resident, 0, sizeof resident));
}

int main(void)
{
    int file = fileno(tmpfile());
    CHECK(ftruncate(file, BYTES) == 0);
    void *holes = mmap(NULL, BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    void *memory = map_anonymous(BYTES, PROT_READ | PROT_WRITE, MAP_SHARED);
    churn_with_locals(LEAK_BYTES / 4);
    check_is_absent(holes);
    check_is_absent(memory);
}
