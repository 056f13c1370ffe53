// Uses all that malloc_usable_size reports, with a pointer in the very last word, as
// the growable arrays of Redis, SQLite and systemd do.
// flags: -fno-builtin -U_FORTIFY_SOURCE
#include "case.h"

static void **arrays[64];

static void **last_word(void **array)
{
    return array + malloc_usable_size(array) / sizeof *array - 1;
}

static NOINLINE void plant(void)
{
    for (size_t i = 0; i < COUNT(arrays); i++) {
        size_t size = 9 + i * i * i / 2;
        arrays[i] = allocate(size);
        CHECK(malloc_usable_size(arrays[i]) >= size);
        memset(arrays[i], 'u', malloc_usable_size(arrays[i]));
        *last_word(arrays[i]) = stow(canary_new(small_id(i)));
    }
}

int main(void)
{
    CHECK(malloc_usable_size(NULL) == 0);
    plant();
    scrub();
    churn(LEAK_BYTES);
    for (size_t i = 0; i < COUNT(arrays); i++) {
        CHECK(is_filled(arrays[i], 'u', 8));
        CHECK_KEPT(canary_intact(unstow(*last_word(arrays[i])), small_id(i)));
    }
}
