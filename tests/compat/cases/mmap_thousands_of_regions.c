// Keeps one pointer in each of 10,000 separate mappings.
// max-rss-mib: 200
#include "case.h"

enum { REGIONS = 10000 };

int main(void)
{
    char *area = map_anonymous(REGIONS * 2 * PAGE, PROT_NONE, MAP_PRIVATE);
    for (size_t i = 0; i < REGIONS; i++) {
        void **slot = (void **)(area + i * 2 * PAGE);
        CHECK(mprotect(slot, PAGE, PROT_READ | PROT_WRITE) == 0);
        *slot = stow(canary_new(small_id(i)));
    }
    scrub();
    churn(LEAK_BYTES);
    for (size_t i = 0; i < REGIONS; i++)
        CHECK_KEPT(canary_intact(unstow(*(void **)(area + i * 2 * PAGE)), small_id(i)));
}
