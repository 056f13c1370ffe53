#include "preload/stacks/sampler.h"

#include "preload/host/host.h"
#include "preload/stacks/frame_rules.h"
#include "preload/stacks/ignored.h"
#include "preload/stacks/module_records.h"
#include "preload/stacks/stack_table.h"
#include "scan/os/log.h"
#include "scan/threads/safepoint.h"

enum {
    SAMPLES_PER_RARITY = 8, /* after this many, the mean interval doubles */
    PAYMENT = 128,          /* dense samples are charged to the shared budget this many at a time */
};
#define NEVER UINT32_MAX /* as a countdown */

struct gl_sampler *_Atomic gl_samplers;
static struct gl_focus focus;
static uint64_t seed;
static _Atomic bool started; /* with or without stacks */

static __thread struct {
    struct gl_sampler *sampler;
    int ignoring;
} thread;

GL_NOINLINE static struct gl_sampler *adopt_sampler(struct gl_cache *cache)
{
    if (!cache->bins[1].capacity)
        return NULL; /* the empty cache, which threads share */
    struct gl_sampler *sampler = gl_samplers;
    while (sampler && sampler->cache != cache)
        sampler = sampler->next;
    if (!sampler && (sampler = gl_own_alloc(sizeof *sampler))) {
        sampler->cache = cache;
        sampler->random = (uintptr_t)sampler ^ seed;
        sampler->next = gl_samplers;
        while (!atomic_compare_exchange_weak(&gl_samplers, &sampler->next, sampler))
            continue;
    }
    if (sampler)
        gl_walker_adopt(&sampler->walker);
    return thread.sampler = sampler;
}

/* With stops deferred. NULL for a thread without a cache. */
GL_INLINE struct gl_sampler *own_sampler(void)
{
    struct gl_cache *cache = gl_local_cache;
    struct gl_sampler *sampler = thread.sampler;
    return GL_LIKELY(sampler && sampler->cache == cache) ? sampler : adopt_sampler(cache);
}

/* Has the bin's next block sampled. The bin's owner may overwrite this, but only if it allocates
 * there so often that its countdown soon ends anyway. */
static void expire(struct gl_bin *bin)
{
    if (__atomic_load_n(&bin->countdown, __ATOMIC_RELAXED) > 1)
        __atomic_store_n(&bin->countdown, 1, __ATOMIC_RELAXED);
}

void gl_sampler_start(void)
{
    if (gl_options.stacks == GL_STACKS_OFF)
        return;
    seed = gl_now_ns();
    gl_walk_set_main_thread();
    const char *problem = gl_cfi_load();
    if (!problem && !gl_stack_table_open())
        problem = "out of memory";
    if (problem)
        gl_log("cannot record allocation stacks: %s", problem);
    started = true;
}

struct gl_focus *gl_sampler_focus(void)
{
    return &focus;
}

void gl_sampler_refocus(void)
{
    for (unsigned class = 1; class < GL_CLASS_LARGE; class ++)
        if (gl_focus_is_dense(&focus, class))
            for (struct gl_sampler *sampler = gl_samplers; sampler; sampler = sampler->next)
                expire(&sampler->cache->bins[class]);
}

void gl_sampler_ignore(int change)
{
    thread.ignoring += change;
    for (unsigned class = 1; class < GL_CLASS_LARGE && thread.ignoring > 0; class ++)
        expire(&gl_local_cache->bins[class]);
}

/* Returns the countdown to the next sample, and sets the rarity of the one that is due. */
static uint32_t pace_class(struct gl_sampler *sampler, unsigned class, struct gl_sample *due)
{
    struct gl_pace *pace = &sampler->paces[class];
    bool dense = gl_focus_is_dense(&focus, class);
    if (dense && ++pace->unpaid == PAYMENT) {
        pace->unpaid = 0;
        gl_focus_spend(&focus, class, PAYMENT);
    }
    if (dense || thread.ignoring > 0) { /* the countdown was cut short, if it was not 1 anyway */
        pace->rarity = 0;
        return 1;
    }
    due->rarity = pace->rarity & 15U;
    unsigned sparse = 63 - (unsigned)__builtin_clzl(GL_SAMPLE_BYTES / gl_heap.classes[class].size);
    if (pace->samples < sparse * SAMPLES_PER_RARITY)
        pace->samples++;
    pace->rarity = pace->samples / SAMPLES_PER_RARITY;
    /* At random, so as not to keep step with a loop of the program's. */
    sampler->random = sampler->random * UINT64_C(6364136223846793005) + 1;
    return 1 + (uint32_t)((sampler->random >> 32) * ((2U << pace->rarity) - 1) >> 32);
}

/* With stops deferred. Returns the next countdown. */
GL_INLINE uint32_t take_sample(struct gl_slot slot, size_t request, enum gl_allocator called,
                               uint32_t countdown, uintptr_t frame)
{
    struct gl_sample sample = gl_sample_for(slot, request);
    struct gl_sampler *sampler = gl_stack_table_is_open() ? own_sampler() : NULL;
    bool paced = gl_options.stacks == GL_STACKS_SAMPLED && slot.span->class != GL_CLASS_LARGE;
    uint32_t next = 1;
    if (GL_LIKELY(sampler)) {
        sample.stack = gl_walk(&sampler->walker, frame, called) & ((1U << GL_STACK_ID_BITS) - 1);
        if (paced && countdown > 1) { /* resized in place: it keeps its old weight */
            sample.rarity = sampler->last_freed.rarity;
            next = countdown;
        } else {
            next = paced ? pace_class(sampler, slot.span->class, &sample) : 1;
            gl_profile_birth(&sampler->tallies, &sample, request);
        }
    } else if (paced) {
        return gl_load_relaxed(&started) && !gl_stack_table_is_open() ? NEVER : 1;
    }
    gl_heap_add_sample(&gl_heap, slot, sample);
    return next;
}

GL_NOINLINE static uint32_t on_allocate(struct gl_slot slot, size_t request,
                                        enum gl_allocator called, uint32_t countdown)
{
    uint32_t next = 1;
    if (gl_defer_stops()) { /* else a signal handler, or libunwind, interrupted us */
        next = gl_options.stacks == GL_STACKS_OFF
                   ? NEVER
                   : take_sample(slot, request, called, countdown,
                                 (uintptr_t)__builtin_frame_address(0));
        if (GL_UNLIKELY(thread.ignoring > 0)) {
            gl_ignored_add(gl_slot_range(slot).start);
            next = 1;
        }
    }
    gl_allow_stops();
    return next;
}

uint32_t gl_sampler_on_allocate(struct gl_slot slot, size_t request, enum gl_allocator called,
                                uint32_t previous_countdown)
{
    if (gl_options.stacks == GL_STACKS_OFF && thread.ignoring <= 0)
        return NEVER;
    uint32_t next = on_allocate(slot, request, called, previous_countdown);
    /* on_allocate saved the new block's address on the stack. If a later frame did not overwrite
     * that word, it would keep the block reachable and hide a leak. */
    gl_walk_wipe_callee_frame();
    return next;
}

GL_NOINLINE uint32_t gl_sampler_stack_here(void)
{
    struct gl_sampler *sampler = thread.ignoring > 0 ? NULL : own_sampler();
    uint32_t stack =
        sampler ? gl_walk(&sampler->walker, (uintptr_t)__builtin_frame_address(0), 0) : GL_NO_STACK;
    __asm__ volatile("" : "+r"(stack)); /* no tail call: the walk starts from this frame */
    return stack;
}

GL_NOINLINE static void on_watched_free(struct gl_slot slot)
{
    uintptr_t block = gl_slot_range(slot).start;
    gl_stacks_lock();
    gl_ignored_remove(block);
    struct gl_range unloaded = gl_modules_block_freed(block);
    if (unloaded.end)
        gl_rules_forget(unloaded);
    gl_stacks_unlock();
}

void gl_sampler_on_free(struct gl_slot slot, struct gl_sample sample)
{
    GL_CHECK("span.held", gl_stops_are_deferred());
    struct gl_sampler *sampler = sample.stack != GL_NO_STACK ? own_sampler() : NULL;
    if (sampler)
        sampler->last_freed = sample;
    if (sampler && gl_profile_is_young(sample))
        gl_amount_add(&gl_tally_for(&sampler->tallies, sample.stack)->young,
                      gl_sample_weight(sample, gl_sample_request(slot, sample)));
    if (GL_UNLIKELY(sample.watched))
        on_watched_free(slot);
}

void gl_sampler_after_fork(void)
{
    GL_CHECK("lock.held", gl_stacks_are_locked());
    if (!gl_stack_table_is_open())
        return;
    seed = gl_now_ns();
    gl_rules_forget((struct gl_range){0}); /* and so the memos, whose stacks are the parent's */
    for (struct gl_sampler *sampler = gl_samplers; sampler; sampler = sampler->next) {
        memset(&sampler->tallies, 0, sizeof sampler->tallies);
        sampler->random ^= seed;
    }
    gl_profile_after_fork();
}
