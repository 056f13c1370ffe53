// What the programs of this suite share. Each is a table of ways to give the kernel the only
// pointer to a block: `PROGRAM NAME` tries one, and `PROGRAM` lists them.
#ifndef HOLDER_H
#define HOLDER_H

#include "kernel.h"
#include "preload/api/gleaner.h"

#define BLOCK_BYTES (256 * KIB)
enum { BLOCKS = 4, CYCLES_HELD = 4, CYCLES_TO_LET_GO = 8 };

struct holder {
    const char *name;
    void (*open)(void); // may be NULL
    void (*give)(void *block, int index);
    void *(*take)(void);   // any one of the blocks; NULL if they cannot be had back
    void (*release)(void); // NULL if taking is enough for the kernel to let go
};

static inline struct gleaner_figures figures(void)
{
    struct gleaner_figures now;
    CHECK(gleaner_stats(&now) == GLEANER_OK);
    return now;
}

// Returns how many of the test's blocks have been reclaimed so far. All others are far smaller.
static inline size_t collect(void)
{
    scrub();
    CHECK(gleaner_collect() == GLEANER_OK);
    return figures().reclaimed_bytes / BLOCK_BYTES;
}

static inline void *new_block(void)
{
    return memset(allocate(BLOCK_BYTES), 0x5a, BLOCK_BYTES);
}

static NOINLINE void give_blocks(const struct holder *holder, int first, int end)
{
    for (int i = first; i < end; i++)
        holder->give(new_block(), i);
}

static NOINLINE void take_blocks(const struct holder *holder, int count)
{
    for (int i = 0; i < count; i++)
        CHECK(is_filled(holder->take(), 0x5a, BLOCK_BYTES));
}

static NOINLINE void collect_until(size_t blocks)
{
    for (int cycles = 0; collect() < blocks; cycles++)
        CHECK(cycles < CYCLES_TO_LET_GO);
    for (int cycles = 0; cycles < CYCLES_HELD; cycles++)
        CHECK(collect() == blocks);
}

// Scrubs first, since a new frame has gaps that keep what was there before.
static inline __attribute__((always_inline)) void expect_reclaimed(size_t blocks)
{
    scrub();
    collect_until(blocks);
}

static inline void hold(const struct holder *holder)
{
    if (holder->open)
        holder->open();
    give_blocks(holder, 0, BLOCKS / 2); // before the collector has a thread
    CHECK(collect() == 0);
    give_blocks(holder, BLOCKS / 2, BLOCKS);
    expect_reclaimed(0);
    if (holder->take)
        take_blocks(holder, BLOCKS);
    if (holder->release)
        holder->release();
}

// That the blocks go in the end also shows that nothing but the kernel was keeping them.
static inline void hold_and_release(const struct holder *holder)
{
    hold(holder);
    expect_reclaimed(BLOCKS);
}

static inline int run_named(char **argv, const struct holder *holders, size_t count,
                            void (*run)(const struct holder *))
{
    for (size_t i = 0; i < count; i++) {
        if (!argv[1]) {
            puts(holders[i].name);
        } else if (!strcmp(argv[1], holders[i].name)) {
            run(&holders[i]);
            return 0;
        }
    }
    return argv[1] ? 2 : 0;
}

#endif
