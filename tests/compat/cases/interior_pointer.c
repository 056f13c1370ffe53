// Keeps only a pointer into the middle of each block, as Redis's sds strings and
// every intrusive list that uses container_of do.
#include "case.h"

static void *middles[4 * CANARIES];

static size_t offset(size_t id)
{
    return canary_size(id) * (1 + id / CANARIES) / 5;
}

static NOINLINE void plant(void)
{
    for (size_t i = 0; i < COUNT(middles); i++)
        middles[i] = stow((char *)canary_new(i) + offset(i));
}

int main(void)
{
    plant();
    scrub();
    churn(LEAK_BYTES);
    for (size_t i = 0; i < COUNT(middles); i++)
        CHECK_KEPT(canary_intact((char *)unstow(middles[i]) - offset(i), i));
}
