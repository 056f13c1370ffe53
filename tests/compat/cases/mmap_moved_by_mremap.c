// Keeps moving and resizing the arena that holds its pointers with mremap, as growable tables
// and linkers do, and writes to it between moves.
#include "case.h"

static void **slots;
static size_t size = MIB;

static void move_arena(void)
{
    static uint64_t turn;
    size_t new_size = MIB + hash(turn++) % 1024 * PAGE;
    if (turn % 2) {
        void *target = map_anonymous(new_size, PROT_NONE, MAP_PRIVATE);
        slots = mremap(slots, size, new_size, MREMAP_MAYMOVE | MREMAP_FIXED, target);
    } else {
        slots = mremap(slots, size, new_size, MREMAP_MAYMOVE);
    }
    CHECK(slots != MAP_FAILED);
    size = new_size;
    cargo_trade(slots);
}

int main(void)
{
    slots = map_anonymous(size, PROT_READ | PROT_WRITE, MAP_PRIVATE);
    cargo_load(slots);
    REPEAT_WHILE_CHURNING(move_arena);
    cargo_check(slots);
}
