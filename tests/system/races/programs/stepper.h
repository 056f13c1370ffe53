// Has whole cycles happen while a thread stands at one instruction of a call into the allocator,
// and repeats that for each instruction. A program built on this is a table of trials:
// `PROGRAM` lists them, and `PROGRAM NAME CYCLES OFFSET` runs one. OFFSET is the value of the
// library's symbol gl_local.
#ifndef STEPPER_H
#define STEPPER_H

#include "case.h"
#include "preload/api/gleaner.h"

// The first argument and the result are inverted, so that the call has the only copy of either.
struct call {
    void (*function)(void);
    void *hidden_first;
    size_t second, third;
};

#define CALL(function, first, ...) \
    ((struct call){(void (*)(void))(function), invert((void *)(first)), __VA_ARGS__})

// These run once for each instruction. `prepare` must send the call down the same path each time.
struct trial {
    struct call (*prepare)(void);
    void (*meanwhile)(void); // in another thread, after the cycles; may be NULL
    void (*check)(void *result);
    void (*settle)(void);   // once the stack is rid of what `check` left there
    bool needs_new_process; // each time, since the collector learns from what a trial does
};

// Prints at how many instructions it had the cycles happen, and exits.
_Noreturn void step_through(struct trial trial, char **cycles_and_offset);

static inline struct gleaner_figures figures(void)
{
    struct gleaner_figures now;
    CHECK(gleaner_stats(&now) == GLEANER_OK);
    return now;
}

// A busy machine may keep a thread from stopping in time, which abandons a cycle.
static inline void complete_cycle(void)
{
    for (int abandoned = 0; gleaner_collect() != GLEANER_OK; abandoned++)
        CHECK(abandoned < 10);
}

// Empties the thread's cache, so that only blocks count.
static inline size_t allocated_bytes(void)
{
    malloc_trim(0);
    return figures().heap_bytes;
}

// Takes every slot of this size that could be on offer, and sees that none is offered twice.
static NOINLINE void check_single_owners(size_t size)
{
    size_t *blocks[300], count = size < 4 * KIB ? COUNT(blocks) : 8;
    for (size_t i = 0; i < count; i++) {
        blocks[i] = allocate(size);
        *blocks[i] = i;
    }
    for (size_t i = 0; i < count; i++) {
        CHECK(*(size_t *)escape(blocks[i]) == i);
        free(blocks[i]);
    }
}

#endif
