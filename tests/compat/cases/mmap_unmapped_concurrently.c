// Maps, uses and unmaps arenas that hold pointers while another thread allocates,
// as servers with an arena per request do (APR pools, PHP).
#include "case.h"

enum { ARENA_BYTES = 256 * KIB };

static void replace_oldest_arena(void)
{
    static void **arenas[32];
    static size_t turn;
    size_t i = turn++ % COUNT(arenas);
    if (arenas[i]) {
        check_canaries(arenas[i], 4);
        if (i == 0 && churner_running()) // one arena outlives all the others
            return;
        CHECK(munmap(arenas[i], ARENA_BYTES) == 0);
    }
    arenas[i] = map_anonymous(ARENA_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_POPULATE);
    plant_canaries(arenas[i], 4);
    scrub();
    usleep(100); // a tight loop of mapping changes can starve the other thread
}

int main(void)
{
    REPEAT_WHILE_CHURNING(replace_oldest_arena);
}
