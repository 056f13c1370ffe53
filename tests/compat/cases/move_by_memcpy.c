// Keeps moving the only pointers to blocks with memcpy and memmove and wiping the
// source, as B-tree node splits and hash table rebuilds do.
#include "case.h"

enum { TABLE_BYTES = CARGO_SLOTS * sizeof(void *) };
static void **tables[64];
static size_t current;

static void move_and_trade(void)
{
    void **from = tables[current];
    current = (current + 37) % COUNT(tables);
    void **to = memcpy(tables[current], from, TABLE_BYTES);
    memset(from, 0, TABLE_BYTES);
    void *first = to[0];
    memmove(to, to + 1, TABLE_BYTES - sizeof first);
    to[CARGO_SLOTS - 1] = first;
    cargo_trade(to);
}

int main(void)
{
    for (size_t i = 0; i < COUNT(tables); i++)
        tables[i] = allocate_zeroed(TABLE_BYTES);
    cargo_load(tables[current]);
    REPEAT_WHILE_CHURNING(move_and_trade);
    cargo_check(tables[current]);
}
