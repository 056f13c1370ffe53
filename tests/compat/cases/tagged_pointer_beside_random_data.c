// The only pointers into large arenas are tagged, and point far inside: one in the header of a
// random payload, and one NaN-boxed among doubles.
#include "case.h"

enum { WORDS = 1000, PLACES = 2 };
static const size_t indexes[PLACES] = {0, WORDS / 2};
static uint64_t *data;

static NOINLINE void plant(void)
{
    static const uintptr_t tags[PLACES] = {0x1234, 0xfffc};
    data = allocate(WORDS * sizeof *data);
    for (size_t i = 0; i < WORDS; i++)
        data[i] = hash(i) >> 4 | (uint64_t)0x3ff << 52;
    for (size_t i = 0; i < PLACES; i++) {
        void *canary = canary_fill((char *)allocate(2 * MIB) + MIB, CANARIES - 1);
        data[indexes[i]] = (uintptr_t)stow((void *)((uintptr_t)canary | tags[i] << 48));
    }
}

int main(void)
{
    plant();
    scrub();
    churn(LEAK_BYTES);
    for (size_t i = 0; i < PLACES; i++) {
        char *canary = (char *)((uintptr_t)unstow((void *)data[indexes[i]]) << 16 >> 16);
        CHECK_KEPT(malloc_usable_size(canary - MIB) > 0 && canary_intact(canary, CANARIES - 1));
    }
}
