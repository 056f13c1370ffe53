/* sampler.h - chooses the allocations that get a stack. */
#ifndef GL_SAMPLER_H
#define GL_SAMPLER_H

#include "preload/stacks/profile.h"
#include "preload/stacks/walk.h"
#include "scan/heap/cache.h"

struct gl_pace {
    uint8_t rarity;  /* the running countdown was drawn with a mean of 1 << rarity */
    uint8_t samples; /* taken so far, up to a limit: a class starts dense and thins out */
    uint8_t unpaid;  /* dense samples not yet taken from the focus's budget */
};

/* Belongs to a cache, and goes with it from thread to thread. Never freed. */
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

/* Start-up is over: the calling thread's next allocations are the program's. */
void gl_sampler_begin(void);

/* Makes every thread take up the classes that have become dense. */
void gl_sampler_refocus(void);

/* While the sum of a thread's changes is positive, the blocks that it allocates are ignored. */
void gl_sampler_ignore(int change);

void gl_sampler_after_fork(void);

#endif
