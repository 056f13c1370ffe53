// Several threads keep moving the only pointers to blocks between a heap table and
// the nodes of a long list, as the LRU lists of memcached do.
#include "case.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static void **table;

static void trade(void)
{
    pthread_mutex_lock(&lock);
    cargo_trade(table);
    pthread_mutex_unlock(&lock);
}

int main(void)
{
    table = allocate(CARGO_SLOTS * sizeof *table);
    cargo_load(table);
    REPEAT_WHILE_CHURNING(trade, trade, trade);
    cargo_check(table);
}
