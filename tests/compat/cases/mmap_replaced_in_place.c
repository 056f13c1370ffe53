// Resets an arena by mapping over it or with MADV_DONTNEED and then refills it, as region
// allocators do.
#include "case.h"

static void **slots;

static void reset_arena(void)
{
    static unsigned turn;
    void *saved[CARGO_SLOTS];
    memcpy(saved, slots, sizeof saved);
    if (turn++ % 2)
        CHECK(madvise(slots, MIB, MADV_DONTNEED) == 0);
    else
        CHECK(mmap(slots, MIB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1,
                   0) == slots);
    CHECK(is_filled(slots, 0, sizeof saved));
    memcpy(slots, saved, sizeof saved);
    explicit_bzero(saved, sizeof saved);
    cargo_trade(slots);
}

int main(void)
{
    slots = map_anonymous(MIB, PROT_READ | PROT_WRITE, MAP_PRIVATE);
    cargo_load(slots);
    REPEAT_WHILE_CHURNING(reset_arena);
    cargo_check(slots);
}
