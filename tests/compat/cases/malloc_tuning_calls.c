// Calls glibc's tuning and statistics functions between batches of work, as systemd,
// LLVM and KDE programs do.
#include "case.h"

enum { ROUNDS = 16 };

int main(void)
{
    void *locals[CANARIES];
    FILE *sink = fopen("/dev/null", "w");
    plant_canaries(locals, CANARIES);
    CHECK(mallopt(M_ARENA_MAX, 1) == 1 && mallopt(M_MMAP_THRESHOLD, MIB) == 1);
    for (int round = 0; round < ROUNDS; round++) {
        churn(LEAK_BYTES / ROUNDS);
        struct mallinfo2 info = mallinfo2();
        CHECK(info.uordblks <= info.arena + info.hblkhd);
        CHECK(malloc_info(0, sink) == 0 && malloc_trim(0) >= 0);
    }
    check_canaries(locals, CANARIES);
}
