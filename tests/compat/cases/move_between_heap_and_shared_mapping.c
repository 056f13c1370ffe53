// Keeps moving the only pointers to blocks between the heap and shared anonymous memory, which
// no copy-on-write snapshot can freeze.
#include "case.h"

int main(void)
{
    void **slots = map_anonymous(CARGO_SLOTS * sizeof *slots, PROT_READ | PROT_WRITE, MAP_SHARED);
    cargo_load(slots);
    trade_while_churning(slots);
}
