#include "scan/heap/parked.h"
#include "tests/unit/support/bare_heap.h"

#include <pthread.h>
#include <sys/mman.h>

/* Zeroes and contents are checked at these intervals, and at the last byte. */
#define STRIDE(size) (1 + (size) / 256)

static bool is_filled(uintptr_t block, size_t size, uint8_t value)
{
    const uint8_t *bytes = (const uint8_t *)block;
    for (size_t at = 0; at < size; at += STRIDE(size))
        if (bytes[at] != value)
            return false;
    return bytes[size - 1] == value;
}

static uint8_t colour_of(uintptr_t block)
{
    return (uint8_t)(1 + block / 16 % 251);
}

static size_t usable_size(uintptr_t block)
{
    return gl_slot_usable_size(slot_of(block));
}

static uintptr_t allocate_painted(size_t request)
{
    uintptr_t block = allocate(request);
    require(block && block % GL_MIN_ALIGNMENT == 0 && usable_size(block) >= request);
    require(gl_slot_range(slot_of(block + random_below(request))).start == block);
    require(gl_slot_range(slot_of(block + request)).start == block);
    require(is_filled(block, usable_size(block), 0));
    memset((void *)block, colour_of(block), usable_size(block));
    return block;
}

static void release_painted(uintptr_t block)
{
    require(is_allocated(block) && is_filled(block, usable_size(block), colour_of(block)));
    release(block);
}

/* Whoever takes a block out frees it, so with several threads most frees are remote. */
static _Atomic uintptr_t shelf[1000];

static void *churn(void *seed)
{
    seed_random((int)(intptr_t)seed);
    cache = gl_cache_create(&heap, (unsigned)(uintptr_t)seed);
    for (int round = 0; round < 10000; round++) {
        uintptr_t block = allocate_painted(random_size(random_below(8) ? 9 : 19));
        block = atomic_exchange(&shelf[random_below(GL_COUNT(shelf))], block);
        if (block)
            release_painted(block);
        if (random_below(2000) == 0)
            gl_heap_trim(&heap);
    }
    gl_cache_flush(&heap, cache);
    return NULL;
}

START_TEST(random_blocks_stay_intact_and_all_memory_comes_back)
{
    pthread_t threads[4];
    for (intptr_t i = 0; i <= _i; i++)
        require(pthread_create(&threads[i], NULL, churn, (void *)(4 * (intptr_t)_i + i)) == 0);
    for (int i = 0; i <= _i; i++) {
        while (pthread_tryjoin_np(threads[i], NULL) != 0) {
            gl_caches_age(&heap);
            gl_sleep_ns(GL_MS);
        }
    }
    size_t bytes = 0;
    for (size_t i = 0; i < GL_COUNT(shelf); i++)
        bytes += shelf[i] ? usable_size(shelf[i]) + 1 : 0;
    ck_assert_uint_eq(gl_heap_used_bytes(&heap), bytes);
    ck_assert_uint_ge(gl_heap_footprint(&heap), bytes);

    for (size_t i = 0; i < GL_COUNT(shelf); i++)
        if (shelf[i])
            release_painted(shelf[i]);
    gl_cache_flush(&heap, cache);
    gl_heap_trim(&heap);
    ck_assert_uint_eq(gl_heap_used_bytes(&heap), 0);
    ck_assert_uint_eq(gl_heap_footprint(&heap), 0);
}
END_TEST

START_TEST(the_fast_path_clears_every_size_and_no_neighbour)
{
    for (size_t request = 1; request < cache->medium_limit; request++) {
        uintptr_t blocks[8];
        for (int i = 0; i < 10; i++)
            release(allocate(request));
        for (size_t i = 0; i < GL_COUNT(blocks); i++)
            blocks[i] = allocate_painted(request);
        release(blocks[4]);
        require((uintptr_t)gl_cache_try_alloc(&heap, cache, request) == blocks[4]);
        require(is_filled(blocks[4], usable_size(blocks[4]) + 1, 0));
        memset((void *)blocks[4], colour_of(blocks[4]), usable_size(blocks[4]));
        for (size_t i = 0; i < GL_COUNT(blocks); i++) {
            ((char *)blocks[i])[usable_size(blocks[i])] = 1;
            release_painted(blocks[i]);
        }
    }
}
END_TEST

static size_t resident_pages(struct gl_range range)
{
    static unsigned char in_core[64 * GL_MIB / GL_PAGE];
    size_t count = 0;
    require(range.end - range.start <= sizeof in_core * GL_PAGE);
    require(mincore((void *)range.start, range.end - range.start, in_core) == 0);
    for (size_t i = 0; i < (range.end - range.start) / GL_PAGE; i++)
        count += in_core[i] & 1;
    return count;
}

static size_t trim_every_span(void)
{
    struct gl_trim trim = {.every_span = true};
    while (gl_heap_trim_step(&heap, &trim))
        continue;
    return trim.released_bytes;
}

START_TEST(trimming_leaves_only_the_pages_of_live_blocks)
{
    static const size_t sizes[] = {40, 1000, 5000, 20000};
    static uintptr_t blocks[4 * GL_MIB / 40];
    size_t size = sizes[_i], count = 4 * GL_MIB / size, pages = 0;
    size_t stride = GL_CHUNK / size + 1;
    for (size_t i = 0; i < count; i++)
        blocks[i] = allocate_painted(size);
    for (size_t i = 0; i < count; i++) {
        struct gl_range kept = gl_range_pages(gl_slot_range(slot_of(blocks[i])));
        if (i % stride)
            release_painted(blocks[i]);
        else
            pages += (kept.end - kept.start) / GL_PAGE;
    }
    gl_cache_flush(&heap, cache);
    ck_assert_uint_gt(trim_every_span(), 0);
    ck_assert_uint_le(resident_pages(gl_chunks_range(&heap.chunks)), pages);
    ck_assert_uint_eq(trim_every_span(), 0);
    for (size_t i = 0; i < count; i += stride)
        release_painted(blocks[i]);
}
END_TEST

START_TEST(the_fast_free_takes_only_the_start_of_a_plain_block)
{
    for (int i = 0; i < 10; i++)
        release(allocate(40));
    uintptr_t block = allocate(40), sampled = allocate(40), large = allocate(GL_MIB);
    struct gl_span *span = slot_of(block).span;
    uintptr_t slack = span->base + gl_heap_slot_count(&heap, span) * span->slot_size;
    ck_assert(gl_heap_add_sample(&heap, slot_of(sampled), (struct gl_sample){.stack = 7}));
    const uintptr_t refused[] = {0,
                                 block + 1,
                                 block + 16,
                                 sampled,
                                 large,
                                 slack,
                                 heap.chunks.space.base,
                                 (uintptr_t)&block,
                                 UINTPTR_MAX};
    for (size_t i = 0; i < GL_COUNT(refused); i++)
        ck_assert_msg(!gl_cache_try_free(&heap, cache, (void *)refused[i]), "took %zu", i);
    ck_assert_uint_eq(gl_slot_sample(slot_of(sampled))->stack, 7);
    ck_assert(gl_cache_try_free(&heap, cache, (void *)block));
    ck_assert(!gl_cache_try_free(&heap, cache, (void *)block));
}
END_TEST

START_TEST(lookup_agrees_with_a_walk_of_the_spans)
{
    for (int i = 0; i < 300; i++)
        allocate(random_size(20));
    struct gl_range rest = GL_EVERYWHERE;
    struct gl_slot slot;
    size_t chunks = 0;
    for (struct gl_span *span; (span = gl_heap_next_span(&heap, &rest)); chunks += span->chunks) {
        size_t bytes = gl_heap_slot_count(&heap, span) * span->slot_size;
        for (size_t at = 0; at < span->chunks * GL_CHUNK; at += random_size(10)) {
            require(gl_heap_find(&heap, span->base + at, &slot) == (at < bytes));
            require(at >= bytes || (slot.span == span && slot.index == at / span->slot_size));
        }
    }
    ck_assert_uint_eq(chunks, heap.chunks.taken_count);
    const uintptr_t outside[] = {0, heap.chunks.space.base - 1, heap.chunks.space.base,
                                 gl_chunks_range(&heap.chunks).end, UINTPTR_MAX};
    for (size_t i = 0; i < GL_COUNT(outside); i++)
        ck_assert(!gl_heap_find(&heap, outside[i], &slot));
}
END_TEST

START_TEST(a_large_block_resizes_in_place_and_shows_no_old_contents)
{
    uintptr_t block = allocate_painted(GL_MIB);
    struct gl_span *span = slot_of(block).span;
    for (int round = 0; round < 100; round++) {
        size_t old = span->slot_size, request = GL_SMALL_LIMIT + random_size(21);
        memset((void *)block, 1, old);
        require(gl_heap_resize_large(&heap, span, request));
        size_t size = span->slot_size;
        require(size > request && slot_of(block + request).span == span);
        require(!is_allocated(block + size) && gl_heap_used_bytes(&heap) == size);
        require(is_filled(block, gl_min(old, size), 1));
        require(size <= old || is_filled(block + old, size - old, 0));
    }
    ck_assert_uint_eq(allocate(GL_MIB), gl_span_range(span).end);
    ck_assert(!gl_heap_resize_large(&heap, span, 8 * GL_MIB));
}
END_TEST

static void earn_spares(void)
{
    for (int i = 0; i < 4000; i++)
        release(
            (uintptr_t)gl_cached_hand_out(&heap, gl_heap_take_large(&heap, 0, GL_SMALL_LIMIT, 1)));
}

START_TEST(a_shard_that_frees_many_large_blocks_keeps_a_few_until_a_trim)
{
    release(allocate(GL_MIB));
    ck_assert_uint_eq(heap.chunks.taken_count, 0);
    earn_spares();
    uintptr_t block = allocate_painted(GL_MIB);
    struct gl_span *span = slot_of(block).span;
    release_painted(block);
    ck_assert(slot_of(block).span == span && gl_heap_used_bytes(&heap) == 0);
    ck_assert_uint_eq(allocate_painted(GL_MIB + 5 * GL_PAGE), block);
    release_painted(block);

    gl_heap_set_phase(&heap, GL_HEAP_SWEEPING);
    ck_assert(!gl_parked_withdraw(&heap, span, true));
    gl_heap_set_phase(&heap, GL_HEAP_IDLE);
    for (int i = 0; i < 100; i++)
        release_painted(allocate_painted(GL_SMALL_LIMIT + random_size(20)));
    ck_assert_uint_le(heap.chunks.taken_count * GL_CHUNK, 5 * GL_MIB);
    gl_heap_trim(&heap);
    ck_assert_uint_eq(gl_heap_footprint(&heap), 0);
}
END_TEST

START_TEST(no_descriptor_is_reused_during_a_cycle)
{
    uintptr_t block = allocate(GL_MIB);
    struct gl_span *stale = slot_of(block).span;
    gl_heap_set_phase(&heap, GL_HEAP_MARKING);
    release(block);
    ck_assert_uint_eq(allocate(GL_MIB), block);
    ck_assert_ptr_ne(slot_of(block).span, stale);
    ck_assert_uint_eq(stale->base, block);
    gl_heap_set_phase(&heap, GL_HEAP_IDLE);
    ck_assert_ptr_eq(slot_of(allocate(GL_MIB)).span, stale);
}
END_TEST

START_TEST(running_out_of_memory_fails_cleanly)
{
    ck_assert_uint_eq(allocate(SIZE_MAX), 0);
    ck_assert_ptr_null(gl_heap_take_large(&heap, 0, 1, SIZE_MAX / 2 + 1).block);
    uintptr_t last = allocate(1000);
    deny_memory(true);
    for (uintptr_t block; (block = allocate(1000));)
        last = block;
    uintptr_t large = allocate(GL_MIB);
    release(last);
    uintptr_t reused = allocate(1000);
    deny_memory(false);
    ck_assert(!large && reused == last);
    ck_assert(allocate(1000) && allocate(GL_MIB));
}
END_TEST

int main(void)
{
    TCase *cases = tcase_create("heap");
    tcase_add_checked_fixture(cases, set_up_heap, NULL);
    tcase_add_loop_test(cases, random_blocks_stay_intact_and_all_memory_comes_back, 0, 4);
    tcase_add_test(cases, the_fast_path_clears_every_size_and_no_neighbour);
    tcase_add_loop_test(cases, trimming_leaves_only_the_pages_of_live_blocks, 0, 4);
    tcase_add_test(cases, the_fast_free_takes_only_the_start_of_a_plain_block);
    tcase_add_test(cases, lookup_agrees_with_a_walk_of_the_spans);
    tcase_add_test(cases, a_large_block_resizes_in_place_and_shows_no_old_contents);
    tcase_add_test(cases, a_shard_that_frees_many_large_blocks_keeps_a_few_until_a_trim);
    tcase_add_test(cases, no_descriptor_is_reused_during_a_cycle);
    tcase_add_test(cases, running_out_of_memory_fails_cleanly);
    return run_cases("heap", cases);
}
