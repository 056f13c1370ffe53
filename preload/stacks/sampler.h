/* sampler.h - chooses the allocations that get a stack, and records it. docs/stacks.md has the
 * method.
 *
 * Ownership  A sampler belongs to a thread's cache, and passes with it to a later thread.
 *            Neither is ever freed, so other threads may read the tallies and lower the
 *            countdowns.
 * Locking    That of stack_table.h, for a stack or a return address that is new.
 * Signals    A handler that interrupted the allocator gets no sample.
 * Fork       The child keeps its samples, and counts the profile from zero. */
#ifndef GL_SAMPLER_H
#define GL_SAMPLER_H

#include "preload/stacks/profile.h"
#include "preload/stacks/walk.h"
#include "scan/heap/cache.h"
#include "scan/report/focus.h"

#define GL_SAMPLE_BYTES (512 * GL_KIB) /* the mean distance between sparse samples */

/* How often one size class is sampled. */
struct gl_pace {
    uint8_t rarity;  /* the running countdown was drawn with a mean of 1 << rarity */
    uint8_t samples; /* taken so far, up to a limit: a class starts dense and thins out */
    uint8_t unpaid;  /* dense samples not yet taken from the focus's budget */
};

struct gl_sampler {
    struct gl_sampler *next;
    struct gl_cache *cache;
    uint64_t random;
    struct gl_sample last_freed; /* for a block that is being resized in place */
    struct gl_pace paces[GL_CLASS_COUNT];
    struct gl_walker walker;
    struct gl_tallies tallies;
};

extern struct gl_sampler *_Atomic gl_samplers;

/* From the library's constructor. Loads the unwinder, if the options ask for stacks. */
void gl_sampler_start(void);

/* For a block that was just allocated or resized in place: any large one, a small one whose bin's
 * countdown is at most 1, or one that had a sample. Returns the bin's next countdown. */
uint32_t gl_sampler_on_allocate(struct gl_slot slot, size_t request, enum gl_allocator called,
                                uint32_t previous_countdown);

/* When the program frees or resizes a sampled block, whatever the `free` option says. This is also
 * how an unloaded library is noticed: the loader frees its link map. The caller defers stops, and
 * is the outermost to do so. */
void gl_sampler_on_free(struct gl_slot slot, struct gl_sample sample);

/* The caller's stack, for something other than a block; or GL_NO_STACK. The table of stacks is
 * open, and the caller is the outermost to defer stops. */
uint32_t gl_sampler_stack_here(void);

/* Which classes are dense. Whoever changes that calls gl_sampler_refocus. */
struct gl_focus *gl_sampler_focus(void);

/* Makes every thread take up the classes that have become dense. */
void gl_sampler_refocus(void);

/* While the sum of a thread's changes is positive, the blocks that it allocates are ignored. */
void gl_sampler_ignore(int change);

/* In the child, under the lock. */
void gl_sampler_after_fork(void);

#endif
