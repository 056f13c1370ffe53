/* The marker's limits: budgets, a full stack, no memory, faults, and sharing with helpers. */
#include "scan/os/proc.h"
#include "tests/unit/support/bare_heap.h"

#include <sys/mman.h>

static uintptr_t holder_of(uintptr_t block)
{
    uintptr_t holder = allocate(8);
    *(uintptr_t *)holder = block;
    return holder;
}

static uintptr_t make_tree(unsigned depth)
{
    uintptr_t *node = (uintptr_t *)allocate(40);
    for (int i = 0; i < 4 && depth; i++)
        node[i] = make_tree(depth - 1);
    return (uintptr_t)node;
}

static void grey(uintptr_t address)
{
    gl_marker_word(marking.leader, 0, address);
}

static size_t finish_cycle(void)
{
    reach_verdict();
    return sweep_with((struct gl_sweep){0}).reclaimed_blocks;
}

START_TEST(a_step_keeps_to_its_budget)
{
    uintptr_t list = allocate(2 * GL_MIB);
    for (int i = 0; i < 100000; i++)
        list = holder_of(list);
    begin_marking(false);
    grey(list);
    for (size_t before = 0, more = true; more;) {
        more = gl_marker_step(marking.leader, 1000);
        size_t scanned = marking.leader->scanned_bytes - before;
        require((scanned > 0 || !more) && scanned <= 64 * GL_KIB);
        before += scanned;
    }
    ck_assert_uint_eq(finish_cycle(), 0);
}
END_TEST

START_TEST(a_pointer_is_found_across_any_page_border_of_a_large_block)
{
    size_t size = _i ? 6 * GL_MIB : GL_MIB;
    uintptr_t block = allocate(size);
    /* In the longer block, untouched pages lie between. */
    for (size_t border = GL_PAGE; border < size; border += _i ? 5 * GL_PAGE : GL_PAGE)
        for (size_t offset = 0; offset < 2; offset++)
            memcpy((void *)(block + border - 8 * offset - 1 - border / GL_PAGE % 7),
                   &(uintptr_t){allocate(8)}, 8);
    gl_proc_open();
    ck_assert_uint_eq(collect(GL_MODE_COLLECT, &block, 1).reclaimed_blocks, 0);
}
END_TEST

START_TEST(what_a_freed_block_points_to_is_not_kept)
{
    uintptr_t roots[] = {holder_of(allocate(100)), holder_of(allocate(100))};
    release(roots[0]);
    release(roots[1]);
    begin_marking(false);
    grey(roots[0]);
    gl_marker_root(marking.leader, (struct gl_range){(uintptr_t)&roots[1], (uintptr_t)&roots[2]});
    drain(1);
    gl_marker_dirty(marking.leader, gl_chunks_range(&heap.chunks));
    ck_assert_uint_eq(finish_cycle(), 2);
}
END_TEST

START_TEST(a_minor_cycle_traces_and_takes_only_the_young)
{
    uintptr_t old[] = {make_tree(6), holder_of(0), allocate(100)};
    collect(GL_MODE_COLLECT, old, GL_COUNT(old));
    release(old[2]);
    ck_assert_uint_eq(allocate(100), old[2]); /* young, in a slot that is still marked */
    uintptr_t young = *(uintptr_t *)old[1] = allocate(200);

    begin_marking(true);
    gl_marker_dirty(marking.leader, gl_range_pages((struct gl_range){old[1], old[1] + 8}));
    ck_assert_uint_eq(finish_cycle(), 1);
    ck_assert(is_allocated(old[0]) && is_allocated(young) && !is_allocated(old[2]));
    ck_assert_uint_le(marking.scanned_bytes, 2 * GL_PAGE);
    ck_assert_uint_eq(collect(GL_MODE_COLLECT, NULL, 0).marked_bytes, 0);
}
END_TEST

/* Leaves `count` grey blocks, each the only way to another. */
static void grey_many(size_t count, bool with_memory)
{
    uintptr_t *holders = (uintptr_t *)map_pages(count * 8 / GL_PAGE).start;
    for (size_t i = 0; i < count; i++)
        holders[i] = holder_of(allocate(8));
    begin_marking(false);
    deny_memory(!with_memory);
    for (size_t i = 0; i < count; i++)
        grey(holders[i]);
    deny_memory(false);
}

START_TEST(a_full_stack_spills_into_packets)
{
    grey_many(16 * GL_MARKER_STACK, true);
    ck_assert_ptr_nonnull(marking.full);
    ck_assert_uint_eq(finish_cycle(), 0);
}
END_TEST

START_TEST(work_dropped_without_memory_is_reported_and_found_by_a_rescan)
{
    grey_many(32 * GL_MARKER_STACK, false);
    drain(1);
    ck_assert(marking.overflowed);
    marking.overflowed = false;
    gl_marker_dirty(marking.leader, gl_chunks_range(&heap.chunks));
    ck_assert_uint_eq(finish_cycle(), 0);
}
END_TEST

START_TEST(a_reset_drops_the_work_of_an_abandoned_cycle)
{
    size_t count = 4 * GL_MARKER_STACK;
    grey_many(count, true);
    gl_marker_step(marking.leader, 100);
    ck_assert_uint_eq(collect(GL_MODE_COLLECT, NULL, 0).reclaimed_blocks, 2 * count);
}
END_TEST

START_TEST(marking_goes_on_after_a_fault)
{
    struct gl_range pages = map_pages(8);
    for (uintptr_t at = pages.start; at < pages.end; at += GL_PAGE / 2)
        *(uintptr_t *)at = holder_of(allocate(8));
    protect_page(pages.start + GL_PAGE, PROT_NONE);
    ck_assert_int_eq(munmap((void *)(pages.start + 4 * GL_PAGE), GL_PAGE), 0);
    catch_faults();
    begin_marking(false);
    gl_marker_root(marking.leader, pages);
    drain(1);
    ck_assert(marking.unreadable);

    gl_proc_open();
    begin_marking(false);
    gl_marker_root(marking.leader, pages);
    ck_assert_uint_eq(finish_cycle(), 4); /* those of the unmapped page */
}
END_TEST

static bool helpers_worked(void)
{
    for (unsigned i = 0; i < marking.helper_count; i++)
        if (__atomic_load_n(&marking.helpers[i].marker->batches[1].work[0].end, __ATOMIC_RELAXED))
            return true;
    return false;
}

/* On a busy machine, the leader could otherwise finish before a helper has woken. */
static bool wait_for_help(void *steps_left)
{
    while (marking.welcome && marking.full && !helpers_worked())
        gl_sleep_ns(100 * GL_US);
    return --*(size_t *)steps_left > 0;
}

START_TEST(helpers_share_the_work_and_lose_none_when_recalled)
{
    uintptr_t tree = make_tree(8);
    gl_marking_start_helpers(&marking, 4);
    for (int cycle = 0; cycle < 10; cycle++) {
        allocate(40);
        begin_marking(false);
        grey(tree);
        for (size_t steps = cycle % 2 ? SIZE_MAX : 10;
             !gl_marking_drain(&marking, 4, wait_for_help, &steps); steps = 5 + random_below(10))
            require(!marking.busy);
        gl_heap_advance_epoch(&heap);
        require(sweep_with((struct gl_sweep){0}).reclaimed_blocks == 1);
    }
    ck_assert(helpers_worked());
    gl_marking_end_helpers(&marking);
    ck_assert_uint_eq(marking.helper_count, 0);
}
END_TEST

static void share_everything(void)
{
    while (marking.leader->count)
        gl_marking_share(&marking, marking.leader);
}

START_TEST(an_assistant_works_only_while_welcome_and_gives_back_the_rest)
{
    uintptr_t tree = make_tree(7);
    begin_marking(false);
    grey(tree);
    share_everything();
    ck_assert(!gl_marking_ask_for_work(&marking) && !gl_marking_assist(&marking, 0, UINT64_MAX));
    gl_marking_welcome_assistants(&marking, 2);
    ck_assert(gl_marking_has_answer(&marking) && !gl_marking_has_answer(&marking));
    ck_assert(gl_marking_ask_for_work(&marking) == 2 && gl_marking_assist(&marking, 1, 0));
    ck_assert(marking.scanned_bytes > 0 && marking.full && !marking.assisting);
    ck_assert_uint_eq(finish_cycle(), 0);
    ck_assert_uint_eq(marking.assistants_welcome, 0);
}
END_TEST

START_TEST(an_assistant_leaves_roots_and_what_needs_proc_to_the_leader)
{
    struct gl_range root = map_pages(1);
    uintptr_t sparse = allocate(8 * GL_MIB), large = allocate(3 * GL_PAGE);
    uintptr_t closed = gl_align_up(large, GL_PAGE), kept[3];
    *(uintptr_t *)root.start = kept[0] = allocate(8);
    *(uintptr_t *)(sparse + 4 * GL_MIB) = kept[1] = allocate(8);
    *(uintptr_t *)closed = kept[2] = allocate(8);
    protect_page(closed, PROT_NONE);
    catch_faults();
    gl_proc_open();
    begin_marking(false);
    gl_marker_root(marking.leader, root);
    grey(sparse);
    grey(large);
    share_everything();
    gl_marking_welcome_assistants(&marking, 1);
    ck_assert(gl_marking_assist(&marking, 0, UINT64_MAX) && !marking.full);
    for (size_t i = 0; i < GL_COUNT(kept); i++) {
        struct gl_slot slot = slot_of(kept[i]);
        ck_assert_uint_ne(gl_heap_marks(&heap, slot.span)[slot.index], GL_MARKED);
    }
    ck_assert_uint_eq(finish_cycle(), 0);
}
END_TEST

int main(void)
{
    TCase *cases = tcase_create("marking");
    tcase_add_checked_fixture(cases, set_up_heap, NULL);
    tcase_add_test(cases, a_step_keeps_to_its_budget);
    tcase_add_loop_test(cases, a_pointer_is_found_across_any_page_border_of_a_large_block, 0, 2);
    tcase_add_test(cases, what_a_freed_block_points_to_is_not_kept);
    tcase_add_test(cases, a_minor_cycle_traces_and_takes_only_the_young);
    tcase_add_test(cases, a_full_stack_spills_into_packets);
    tcase_add_test(cases, work_dropped_without_memory_is_reported_and_found_by_a_rescan);
    tcase_add_test(cases, a_reset_drops_the_work_of_an_abandoned_cycle);
    tcase_add_test(cases, marking_goes_on_after_a_fault);
    tcase_add_test(cases, helpers_share_the_work_and_lose_none_when_recalled);
    tcase_add_test(cases, an_assistant_works_only_while_welcome_and_gives_back_the_rest);
    tcase_add_test(cases, an_assistant_leaves_roots_and_what_needs_proc_to_the_leader);
    return run_cases("marking", cases);
}
