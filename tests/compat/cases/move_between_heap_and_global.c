// Keeps moving the only pointers to blocks between the heap and a static array, as
// the free lists of CPython and GLib do.
#include "case.h"

static void *globals[CARGO_SLOTS];

static void trade(void)
{
    cargo_trade(globals);
}

int main(void)
{
    cargo_load(globals);
    REPEAT_WHILE_CHURNING(trade);
    cargo_check(globals);
}
