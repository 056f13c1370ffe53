// Keeps moving the only pointers to blocks between the heap and a local array, as
// merge sorts and batch dequeues do.
#include "case.h"

int main(void)
{
    void *locals[CARGO_SLOTS];
    cargo_load(locals);
    churner_start(LEAK_BYTES);
    while (churner_running())
        cargo_trade(locals);
    churner_join();
    cargo_check(locals);
}
