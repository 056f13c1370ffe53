/* bare_heap.h - a heap and its markers, with no roots, barrier or collector thread round them. */
#ifndef UNIT_BARE_HEAP_H
#define UNIT_BARE_HEAP_H

#include "scan/cycle/sweep.h"
#include "scan/heap/cache.h"
#include "scan/mark/marking.h"
#include "tests/unit/support/harness.h"

extern struct gl_heap heap;
extern struct gl_marking marking;
extern _Thread_local struct gl_cache *cache;

/* A fixture. Gives the calling thread a cache. */
void set_up_heap(void);

/* A zeroed block, by the paths that malloc takes; 0 when memory ran out. */
uintptr_t allocate(size_t request);
void release(uintptr_t block);

struct gl_slot slot_of(uintptr_t address);
bool is_allocated(uintptr_t address);

/* The steps of a cycle. The verdict marks what is queued, and advances the epoch. */
void begin_marking(bool minor);
void drain(unsigned markers);
void reach_verdict(void);
struct gl_sweep sweep_with(struct gl_sweep sweep);

/* A whole major cycle from `count` roots. */
struct gl_sweep collect(enum gl_mode mode, const uintptr_t *roots, size_t count);

#endif
