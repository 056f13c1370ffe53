/* How much a thread's cache holds, and the collector's taking of it. */
#include "tests/unit/support/bare_heap.h"

#include <signal.h>

enum { SIZE = 40, SLOT = 48, MANY = 400 };
static uintptr_t blocks[MANY];

static void allocate_many(size_t count)
{
    for (size_t i = 0; i < count; i++)
        blocks[i] = allocate(SIZE);
}

static void release_many(size_t count)
{
    for (size_t i = 0; i < count; i++)
        release(blocks[i]);
}

static void warm_up(void)
{
    for (int round = 0; round < 3; round++) {
        allocate_many(MANY);
        release_many(MANY);
    }
}

static uintptr_t allocate_elsewhere(void)
{
    struct gl_cached slot;
    require(gl_heap_take_slots(&heap, 1, gl_class_of(SIZE), &slot, 1) == 1);
    return (uintptr_t)gl_cached_hand_out(&heap, slot);
}

static void set_up(void)
{
    set_up_heap();
    require(gl_cache_create(&heap, 1));
}

START_TEST(a_bin_opens_only_when_it_is_used_often)
{
    for (unsigned class = 1; class < GL_CLASS_LARGE; class ++)
        release(allocate(heap.classes[class].size - 1));
    ck_assert_uint_eq(gl_heap_used_bytes(&heap), 0);
    for (int i = 0; i < 1000; i++)
        release(allocate(100 * GL_KIB));
    ck_assert(gl_cache_try_free(&heap, cache, (void *)allocate(100 * GL_KIB)));
}
END_TEST

START_TEST(foreign_slots_go_home_and_are_not_reused)
{
    warm_up();
    for (size_t i = 0; i < 10 * MANY; i++) {
        release(allocate_elsewhere());
        uintptr_t block = allocate(SIZE);
        require(slot_of(block).span->shard == cache->shard);
        release(block);
        require(heap.shards[1].taken_bytes <= cache->bins[gl_class_of(SIZE)].capacity * SLOT);
    }
}
END_TEST

START_TEST(only_idle_bins_are_emptied)
{
    warm_up();
    release(allocate_elsewhere());
    for (int i = 0; i < 3; i++) {
        gl_caches_age(&heap);
        release(allocate(SIZE));
        ck_assert_uint_ge(gl_heap_used_bytes(&heap), 16 * SLOT);
    }
    uintptr_t late = allocate(SIZE);
    gl_caches_age(&heap);
    gl_caches_age(&heap);
    ck_assert_uint_eq(gl_heap_used_bytes(&heap), SLOT);
    release(late);
    gl_caches_age(&heap);
    ck_assert_uint_eq(gl_heap_used_bytes(&heap) + heap.chunks.taken_count, 0);
    release(allocate(SIZE));
    ck_assert_uint_le(gl_heap_used_bytes(&heap), 8 * SLOT);
}
END_TEST

/* ---- Both visits, at any one instruction of the owner's ---- */

enum { TRAP_FLAG = 0x100 };
static volatile long steps_left;

static void on_step(int signal, siginfo_t *info, void *context)
{
    (void)signal, (void)info;
    if (steps_left-- > 0)
        return;
    if (heap.shards[0].lock.state || heap.shards[1].lock.state || heap.chunks.lock.state)
        return; /* the collector would wait here */
    gl_caches_age(&heap);
    gl_caches_age(&heap);
    ((ucontext_t *)context)->uc_mcontext.gregs[REG_EFL] &= ~TRAP_FLAG;
}

GL_NOINLINE static void set_stepping(bool on)
{
    uint64_t flags = __builtin_ia32_readeflags_u64() & ~(uint64_t)TRAP_FLAG;
    __builtin_ia32_writeeflags_u64(flags | (on ? TRAP_FLAG : 0));
}

enum { POP, PUSH, PUSH_FOREIGN, REFILL, OVERFLOW, CALLS };

/* Returns the block that the call made, if any. */
static uintptr_t step_through(int call, long steps)
{
    gl_cache_flush(&heap, cache);
    warm_up();
    uintptr_t block = 0;
    if (call == PUSH || call == OVERFLOW)
        block = allocate(SIZE);
    else if (call == PUSH_FOREIGN)
        block = allocate_elsewhere();
    else if (call == REFILL)
        gl_cache_flush(&heap, cache);
    if (call == OVERFLOW) {
        size_t capacity = cache->bins[gl_class_of(SIZE)].capacity;
        allocate_many(capacity);
        gl_cache_flush(&heap, cache);
        release_many(capacity);
    }
    steps_left = steps;
    set_stepping(true);
    if (block)
        release(block);
    uintptr_t made = block ? 0 : allocate(SIZE);
    set_stepping(false);
    return made;
}

START_TEST(no_slot_is_lost_or_given_twice)
{
    struct sigaction action = {.sa_sigaction = on_step, .sa_flags = SA_SIGINFO};
    require(sigaction(SIGTRAP, &action, NULL) == 0);
    long steps = 0;
    do {
        uintptr_t made = step_through(_i, steps++);
        allocate_many(MANY);
        if (made)
            release(made);
        for (size_t i = 0; i < MANY; i++) {
            require(is_allocated(blocks[i]));
            release(blocks[i]);
        }
        gl_cache_flush(&heap, cache);
        require(heap.shards[0].taken_bytes == 0 && heap.shards[1].taken_bytes == 0);
    } while (steps_left < 0 && steps < 200);
    ck_assert_int_gt(steps, 20);
}
END_TEST

int main(void)
{
    TCase *cases = tcase_create("cache");
    tcase_add_checked_fixture(cases, set_up, NULL);
    tcase_add_test(cases, a_bin_opens_only_when_it_is_used_often);
    tcase_add_test(cases, foreign_slots_go_home_and_are_not_reused);
    tcase_add_test(cases, only_idle_bins_are_emptied);
    tcase_add_loop_test(cases, no_slot_is_lost_or_given_twice, 0, CALLS);
    return run_cases("cache", cases);
}
