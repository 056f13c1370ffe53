// Keeps moving pointers between 40,000 alternate pages of a 312 MiB table, as the big
// hash tables of Redis and chess engines do: more runs than vm.max_map_count allows.
// max-rss-mib: 768
#include "case.h"

enum { SLOTS = 40000, STRIDE = 2 * PAGE / sizeof(void *) };

int main(void)
{
    void **table = calloc(SLOTS * STRIDE, sizeof *table);
    size_t rotations = 0;
    CHECK(table != NULL);
    for (size_t i = 0; i < SLOTS; i++)
        table[i * STRIDE] = canary_new(small_id(i));
    churner_start(768 * MIB);
    for (; churner_running(); rotations++) {
        void *first = table[0];
        for (size_t i = 1; i < SLOTS; i++)
            table[(i - 1) * STRIDE] = table[i * STRIDE];
        table[(SLOTS - 1) * STRIDE] = first;
        usleep(2000);
    }
    churner_join();
    for (size_t i = 0; i < SLOTS; i++)
        CHECK(canary_intact(table[i * STRIDE], small_id((i + rotations) % SLOTS)));
}
