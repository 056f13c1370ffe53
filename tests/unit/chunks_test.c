#include "scan/heap/chunks.h"
#include "tests/unit/support/harness.h"

#include <sys/mman.h>

static struct gl_chunks chunks;

static void set_up(void)
{
    gl_chunks_init(&chunks);
}

/* Leaves its own address at the start of each chunk. */
static struct gl_range take(size_t count, size_t alignment, enum gl_run_use use)
{
    struct gl_chunk_run run = gl_chunks_take(&chunks, count, alignment, use);
    struct gl_range range = {run.start, run.start + count * GL_CHUNK};
    require(run.start > chunks.space.base && run.start % alignment == 0);
    require(run.start >> GL_TAG_SHIFT == GL_HEAP_TAG && range.end <= gl_chunks_range(&chunks).end);
    gl_chunks_shed_all(&chunks);
    for (uintptr_t at = range.start; at < range.end; at += GL_CHUNK) {
        require(!run.zeroed || *(uintptr_t *)at == 0);
        *(uintptr_t *)at = range.start;
    }
    return range;
}

static struct gl_range take_block(size_t count)
{
    return take(count, GL_CHUNK, GL_RUN_BLOCK);
}

static void give(struct gl_range range)
{
    for (uintptr_t at = range.start; at < range.end; at += GL_CHUNK)
        require(*(uintptr_t *)at == range.start);
    gl_chunks_give(&chunks, range, false);
    gl_chunks_shed_all(&chunks);
}

static bool is_resident(uintptr_t page)
{
    unsigned char in_core;
    require(mincore((void *)page, GL_PAGE, &in_core) == 0);
    return in_core & 1;
}

START_TEST(random_runs_are_aligned_disjoint_and_kept_intact)
{
    struct gl_range runs[48] = {{0}};
    size_t taken = 0, peak = 0;
    seed_random(_i);
    for (int round = 0; round < 1000; round++) {
        struct gl_range *run = &runs[random_below(GL_COUNT(runs))];
        if (run->start)
            give(*run);
        taken -= run->end - run->start;
        struct gl_range fresh = take(random_size(7), GL_CHUNK << random_below(2) * random_below(8),
                                     random_below(2) ? GL_RUN_SLOTS : GL_RUN_BLOCK);
        for (size_t i = 0; i < GL_COUNT(runs); i++)
            require(&runs[i] == run || !gl_range_overlaps(runs[i], fresh));
        *run = fresh;
        taken += run->end - run->start;
        peak = gl_max(peak, taken);
        require(chunks.taken_count * GL_CHUNK == taken);
        if (random_below(20) == 0)
            gl_chunks_age(&chunks);
    }
    ck_assert_uint_le(chunks.extent, 3 * peak);
    size_t resident = chunks.resident_free_count * GL_CHUNK;
    ck_assert_uint_eq(gl_chunks_release(&chunks, 0), resident);
    ck_assert_uint_eq(chunks.resident_free_count, 0);
}
END_TEST

START_TEST(neighbouring_free_runs_join)
{
    struct gl_range first = take_block(40), second = take_block(40);
    take_block(1);
    give(second);
    give(first);
    ck_assert_uint_eq(take_block(80).start, first.start);
}
END_TEST

START_TEST(memory_goes_back_after_a_whole_idle_period)
{
    struct gl_range idle = take_block(4), busy = take_block(2);
    give(idle);
    give(busy);
    ck_assert_uint_eq(gl_chunks_age(&chunks), 0);
    ck_assert_uint_eq(gl_chunks_take_at(&chunks, busy.start, 2).start, busy.start);
    give(busy);
    ck_assert_uint_eq(gl_chunks_age(&chunks), 4 * GL_CHUNK);
    ck_assert(!is_resident(idle.start) && is_resident(busy.start));
    ck_assert(gl_chunks_take_at(&chunks, idle.start, 4).zeroed);
}
END_TEST

START_TEST(free_pages_make_room_only_at_the_peak)
{
    struct gl_range holes[3];
    for (size_t i = 0; i < GL_COUNT(holes); i++) {
        holes[i] = take_block(100);
        take_block(1);
    }
    give(take_block(640)); /* a peak, and too large to stay resident */
    for (size_t i = 0; i < GL_COUNT(holes); i++)
        give(holes[i]);
    take_block(200); /* fits no hole */
    ck_assert_uint_eq(chunks.resident_free_count, 300);
    take_block(700);
    ck_assert_uint_le(chunks.resident_free_count, 100);
}
END_TEST

START_TEST(a_long_run_goes_back_in_short_pieces_unless_it_is_taken_again)
{
    struct gl_range run = take_block(1024);
    gl_chunks_give(&chunks, run, false);
    ck_assert(is_resident(run.start));
    uintptr_t taken = run.start + 500 * GL_CHUNK;
    ck_assert(!gl_chunks_take_at(&chunks, taken, 1).zeroed);
    size_t bytes = 0;
    for (size_t piece; (piece = gl_chunks_shed(&chunks)); bytes += piece)
        ck_assert_uint_le(piece, GL_HUGE_PAGE);
    ck_assert_uint_eq(bytes, 1023 * GL_CHUNK);
    ck_assert(!is_resident(run.start) && !is_resident(run.end - GL_CHUNK));
    ck_assert_uint_eq(*(uintptr_t *)taken, run.start);
}
END_TEST

START_TEST(a_churning_heap_stops_giving_up_pages)
{
    struct gl_range runs[32] = {{0}};
    size_t peak = 0;
    seed_random(1);
    for (int round = 0; round < 20000; round++) {
        struct gl_range *run = &runs[random_below(GL_COUNT(runs))];
        if (run->start)
            give(*run);
        *run = take_block(1 + random_below(64));
        peak = gl_max(peak, chunks.taken_count);
        require(chunks.taken_count + chunks.resident_free_count <= 2 * peak);
    }
    ck_assert_uint_le(chunks.displaced_count, 2 * peak);
}
END_TEST

START_TEST(no_huge_page_is_placed_before_a_stop)
{
    take_block(127);
    take_block(32);
    chunks.huge.stop_is_near = true;
    for (int i = 0; i < 32; i++) {
        gl_chunks_take(&chunks, 1, 0, GL_RUN_SLOTS);
        ck_assert_uint_eq(chunks.resident_free_count, 0);
    }
    chunks.huge.stop_is_near = false;
    gl_chunks_take(&chunks, 1, 0, GL_RUN_SLOTS);
    ck_assert_uint_gt(chunks.resident_free_count, 0);
}
END_TEST

START_TEST(slow_huge_pages_are_tried_ever_more_rarely)
{
    struct gl_huge huge = {0};
    gl_huge_learn(&huge, 100 * GL_US);
    ck_assert(gl_huge_is_welcome(&huge));
    unsigned tries = 0;
    for (int chance = 0; chance < 4096; chance++) {
        if (gl_huge_is_welcome(&huge)) {
            gl_huge_learn(&huge, 5 * GL_MS);
            tries++;
        }
    }
    ck_assert(tries > 3 && tries < 10);
}
END_TEST

START_TEST(a_run_extends_only_into_free_chunks)
{
    struct gl_range first = take_block(2), gap = take_block(2), last = take_block(2);
    give(gap);
    ck_assert_uint_eq(gl_chunks_take_at(&chunks, first.end, 3).start, 0);
    struct gl_chunk_run run = gl_chunks_take_at(&chunks, first.end, 2);
    ck_assert(run.start == first.end && !run.zeroed);
    ck_assert_uint_eq(gl_chunks_take_at(&chunks, last.end, 500).start, last.end);
    ck_assert_uint_ge(gl_chunks_range(&chunks).end, last.end + 500 * GL_CHUNK);
}
END_TEST

START_TEST(the_heap_grows_round_a_mapping_of_the_programs)
{
    take_block(1);
    uintptr_t foreign = gl_chunks_range(&chunks).end + GL_MIB;
    ck_assert_ptr_eq(mmap((void *)foreign, GL_PAGE, PROT_NONE,
                          MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0),
                     (void *)foreign);
    for (int i = 0; i < 20; i++)
        require(!gl_range_has(take_block(25), foreign));
    ck_assert_uint_gt(gl_chunks_range(&chunks).end, foreign);
    ck_assert(!gl_area_has(&chunks.space, foreign) && !gl_chunks_entry(&chunks, foreign));
}
END_TEST

START_TEST(blocks_avoid_strays_unless_memory_is_short)
{
    struct gl_range run = take_block(40);
    give(run);
    gl_chunks_blacklist(&chunks, run.start + 20 * GL_CHUNK + 5);
    gl_chunks_renew_blacklist(&chunks);
    ck_assert(!gl_range_has(take_block(80), run.start + 20 * GL_CHUNK));

    /* With the rest of the range in use, only the stray's chunk is left. */
    deny_memory(true);
    size_t left = chunks.extent / GL_CHUNK - 1 - chunks.taken_count, found = 0;
    while (gl_chunks_take(&chunks, 1, GL_CHUNK, GL_RUN_BLOCK).start)
        found++;
    deny_memory(false);
    ck_assert_uint_eq(found, left);
}
END_TEST

static size_t unmap_free_chunks(void)
{
    gl_lock(&chunks.lock, GL_RANK_CHUNKS);
    size_t bytes = gl_chunks_unmap(&chunks);
    gl_unlock(&chunks.lock);
    return bytes;
}

START_TEST(unmapped_chunks_come_back_unless_the_program_has_taken_them)
{
    struct gl_range before = take_block(3), run = take_block(100), after = take_block(3);
    give(run);
    ck_assert_uint_ge(unmap_free_chunks(), run.end - run.start);
    ck_assert_uint_eq(unmap_free_chunks() + chunks.resident_free_count, 0);
    ck_assert_uint_eq(take_block(100).start, run.start);

    give(run);
    unmap_free_chunks();
    ck_assert_int_gt(gl_area_map(run.start, GL_PAGE), 0);
    for (int i = 0; i < 200; i++)
        ck_assert(take_block(1).start != run.start);
    give(before);
    give(after);
}
END_TEST

int main(void)
{
    TCase *cases = tcase_create("chunks");
    tcase_add_checked_fixture(cases, set_up, NULL);
    tcase_add_loop_test(cases, random_runs_are_aligned_disjoint_and_kept_intact, 0, 4);
    tcase_add_test(cases, neighbouring_free_runs_join);
    tcase_add_test(cases, memory_goes_back_after_a_whole_idle_period);
    tcase_add_test(cases, free_pages_make_room_only_at_the_peak);
    tcase_add_test(cases, a_long_run_goes_back_in_short_pieces_unless_it_is_taken_again);
    tcase_add_test(cases, a_churning_heap_stops_giving_up_pages);
    tcase_add_test(cases, no_huge_page_is_placed_before_a_stop);
    tcase_add_test(cases, slow_huge_pages_are_tried_ever_more_rarely);
    tcase_add_test(cases, a_run_extends_only_into_free_chunks);
    tcase_add_test(cases, the_heap_grows_round_a_mapping_of_the_programs);
    tcase_add_test(cases, blocks_avoid_strays_unless_memory_is_short);
    tcase_add_test(cases, unmapped_chunks_come_back_unless_the_program_has_taken_them);
    return run_cases("chunks", cases);
}
