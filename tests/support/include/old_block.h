// For cases that put the only pointer to a young block into an old one.
#ifndef OLD_BLOCK_H
#define OLD_BLOCK_H

#include "case.h"

typedef void (*store_function)(void **slot, void **young);

enum { OLD_BLOCKS = 64 };

static NOINLINE void store_young(store_function store, void **slot, size_t id)
{
    void *young = stow(canary_new(id));
    store(slot, &young);
}

// Each old block, large or small, is written once, after several cycles have left it alone.
static inline void fill_old_blocks(store_function store)
{
    static void **old[OLD_BLOCKS];
    for (size_t i = 0; i < OLD_BLOCKS; i++) {
        size_t size = i % 2 ? 2 * PAGE : 64 * PAGE;
        old[i] = (void **)allocate_zeroed(size) + size / 2 / sizeof(void *);
    }
    ballast_build();
    churn(LEAK_BYTES / 4);
    for (size_t i = 0; i < OLD_BLOCKS; i++) {
        store_young(store, old[i], i);
        scrub();
        churn(LEAK_BYTES / 2 / OLD_BLOCKS);
    }
    churn(LEAK_BYTES / 4);
    for (size_t i = 0; i < OLD_BLOCKS; i++)
        CHECK_KEPT(canary_intact(unstow(*old[i]), i));
}

#endif
