/* The tables behind a report: stacks, groups and their estimates, the focus, what sweeps and
 * earlier reports found, and the writer. */
#include "scan/report/outcome.h"
#include "scan/report/swept.h"
#include "scan/report/writer.h"

#include <check.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum { SLOT = 48, CLASS = SLOT / 16 };

/* Each test has a process of its own. */
static struct gl_stacks stacks;
static struct gl_groups groups = {.sampled = true};
static struct gl_focus focus;

/* Valid until the next call. */
static struct gl_stack stack_from(uintptr_t innermost, uintptr_t outermost)
{
    static uintptr_t frames[GL_STACK_DEPTH];
    frames[0] = innermost;
    frames[GL_STACK_DEPTH - 1] = outermost;
    return (struct gl_stack){.frames = frames, .depth = GL_STACK_DEPTH};
}

START_TEST(a_stack_is_stored_once)
{
    ck_assert(gl_stacks_init(&stacks, 64 * GL_MIB));
    for (int pass = 0; pass < 2; pass++)
        for (uint32_t i = 1; i <= 5000; i++)
            ck_assert_uint_eq(gl_stacks_add(&stacks, stack_from(7, i)), i);
    ck_assert_uint_eq(gl_stacks_get(&stacks, 1234).frames[GL_STACK_DEPTH - 1], 1234);

    struct gl_stack after_unloading = stack_from(7, 1);
    after_unloading.generation = 1;
    ck_assert_uint_eq(gl_stacks_find(&stacks, after_unloading), GL_NO_STACK);
}
END_TEST

START_TEST(a_crowded_table_shortens_stacks_and_a_full_one_stops)
{
    const size_t limit = 256 * GL_KIB;
    ck_assert(gl_stacks_init(&stacks, limit));
    uintptr_t next = 1;
    while (!gl_stacks_crowded(&stacks))
        gl_stacks_add(&stacks, stack_from(7, next++));
    uint32_t shortened = gl_stacks_add(&stacks, stack_from(7, next));
    ck_assert_uint_eq(gl_stacks_get(&stacks, shortened).depth, GL_SHORT_STACK_DEPTH);
    ck_assert_uint_eq(gl_stacks_get(&stacks, shortened).flags, GL_STACK_TRUNCATED);
    ck_assert_uint_eq(gl_stacks_add(&stacks, stack_from(7, next + 1)), shortened);

    while (gl_stacks_add(&stacks, stack_from(next++, 0)) != GL_NO_STACK)
        ck_assert_uint_le(stacks.bytes, limit + GL_KIB);
    ck_assert_uint_eq(gl_stacks_add(&stacks, stack_from(7, 1)), 1);
}
END_TEST

static struct gl_group_key key_of(uint32_t stack, enum gl_leak_kind kind)
{
    return (struct gl_group_key){.slot_size = SLOT, .stack = stack, .kind = kind};
}

static void add(uint32_t stack, enum gl_leak_kind kind, uint64_t blocks, uint64_t unseen)
{
    gl_groups_add(&groups, &(struct gl_group){.key = key_of(stack, kind),
                                              .amount = {blocks * SLOT, blocks},
                                              .unseen_blocks = unseen,
                                              .variance = unseen * (unseen + 1)});
}

static uint64_t direct_blocks(uint32_t stack)
{
    return gl_groups_find(&groups, key_of(stack, GL_LEAK_DIRECT))->amount.blocks;
}

static bool is_estimated(uint32_t stack, enum gl_leak_kind kind)
{
    return gl_groups_find(&groups, key_of(stack, kind))->flags & GL_FIGURE_ESTIMATED;
}

static const struct {
    uint64_t pool, first, second, left;
} shares[] = {{2000, 301, 101, 1600}, {800, 601, 201, 0}, {400, 301, 101, 0}, {40, 31, 11, 0}};

START_TEST(estimates_share_out_what_was_counted)
{
    add(GL_NO_STACK, GL_LEAK_DIRECT, shares[_i].pool, 0);
    add(1, GL_LEAK_DIRECT, 1, 300);
    add(2, GL_LEAK_DIRECT, 1, 100);
    add(3, GL_LEAK_DIRECT, 5, 0);
    add(4, GL_LEAK_CYCLE, 1, 100);
    gl_groups_estimate(&groups);

    ck_assert_uint_eq(direct_blocks(1), shares[_i].first);
    ck_assert_uint_eq(direct_blocks(2), shares[_i].second);
    ck_assert_uint_eq(direct_blocks(GL_NO_STACK), shares[_i].left);
    ck_assert(is_estimated(1, GL_LEAK_DIRECT));
    ck_assert(!is_estimated(3, GL_LEAK_DIRECT) && !is_estimated(4, GL_LEAK_CYCLE));
    struct gl_group total = gl_groups_total(&groups);
    ck_assert_uint_eq(total.amount.blocks, shares[_i].pool + 8);
    ck_assert(total.amount.bytes == total.amount.blocks * SLOT && total.flags == 0);
}
END_TEST

START_TEST(groups_survive_growth)
{
    for (uint32_t i = 0; i < 6000; i++)
        add(i % 3000, GL_LEAK_DIRECT, i, 0);
    ck_assert_uint_eq(groups.list.count, 3000);
    for (uint32_t stack = 0; stack < 3000; stack++)
        ck_assert_uint_eq(direct_blocks(stack), 2 * stack + 3000);
}
END_TEST

/* Adds leaks to those of earlier reviews. */
static int32_t budget_after(uint64_t with_stack, uint64_t without, bool requested)
{
    add(1, GL_LEAK_DIRECT, with_stack, 0);
    add(GL_NO_STACK, GL_LEAK_DIRECT, without, 0);
    struct gl_leak_counts counts = {0};
    gl_leak_counts_add(&counts, &groups);
    gl_focus_review(&focus, &counts, requested);
    return focus.budget[CLASS];
}

START_TEST(a_size_is_dense_until_its_leaks_are_explained)
{
    ck_assert_int_eq(budget_after(3, 0, true), 0);
    ck_assert_int_eq(budget_after(0, 5, true), GL_FOCUS_BUDGET);
    ck_assert(gl_focus_is_dense(&focus, CLASS) && !gl_focus_is_dense(&focus, CLASS + 1));
    ck_assert_int_eq(budget_after(2, 0, true), GL_FOCUS_SMALL_BUDGET);
    gl_focus_spend(&focus, CLASS, GL_FOCUS_SMALL_BUDGET);
    ck_assert_int_eq(budget_after(2, 0, true), 0);
    ck_assert_int_eq(budget_after(0, 1, true), GL_FOCUS_BUDGET);
}
END_TEST

START_TEST(cycles_that_nobody_asked_for_are_seldom_dense)
{
    int dense_cycles = 0;
    for (int cycle = 0; cycle < 1000; cycle++) {
        bool dense = gl_focus_is_dense(&focus, CLASS);
        dense_cycles += dense;
        if (budget_after(dense ? 100 : 0, dense ? 0 : 100, false) == GL_FOCUS_SMALL_BUDGET)
            gl_focus_spend(&focus, CLASS, GL_FOCUS_SMALL_BUDGET);
    }
    ck_assert(dense_cycles >= 10 && dense_cycles <= 25);
}
END_TEST

START_TEST(a_stream_has_each_stack_once_and_counts_its_records)
{
    enum { STACKS = 500 }; /* more than the writer's buffer holds */
    ck_assert(gl_stacks_init(&stacks, GL_MIB));
    int fd = memfd_create("stream", 0);
    struct gl_writer *writer = gl_writer_open(fd, &stacks);
    for (uintptr_t i = 0; i < 2 * (uintptr_t)STACKS; i++)
        gl_writer_stack(writer, gl_stacks_add(&stacks, stack_from(1 + i % STACKS, 0)));
    gl_writer_stack(writer, GL_NO_STACK);
    ck_assert(gl_writer_close(writer));

    lseek(fd, sizeof(struct gl_stream_header), SEEK_SET);
    struct {
        struct gl_record_header header;
        union {
            struct gl_raw_stack stack;
            struct gl_raw_end end;
        };
        uintptr_t frames[GL_STACK_DEPTH];
    } record;
    for (uint32_t id = 1; id <= STACKS; id++) {
        ck_assert_int_eq(read(fd, &record, sizeof record), sizeof record);
        ck_assert(record.header.type == GL_RECORD_STACK);
        ck_assert(record.stack.id == id && record.frames[0] == id);
    }
    ck_assert_int_eq(read(fd, &record, sizeof record), sizeof record.header + sizeof record.end);
    ck_assert(record.header.type == GL_RECORD_END && record.end.records == STACKS);
}
END_TEST

START_TEST(a_failed_write_is_reported)
{
    ck_assert(!gl_writer_close(gl_writer_open(-1, &stacks)));
}
END_TEST

START_TEST(only_reclaimed_blocks_outlast_their_sweep)
{
    static struct gl_swept swept;
    ck_assert(!gl_swept_finish(&swept, &focus));
    for (int sweep = 0; sweep < 2; sweep++) {
        gl_swept_add_slots(&swept, CLASS, SLOT, 5, GL_LEAK_DIRECT);
        gl_swept_add_slots(&swept, CLASS, SLOT, 3, GL_LEAK_RECLAIMED);
        gl_swept_add_slots(&swept, CLASS, SLOT, 2, GL_LEAK_PARKED);
        ck_assert(gl_swept_finish(&swept, &focus));
    }
    ck_assert_uint_eq(swept.last.unreachable.blocks, 10);
    ck_assert_uint_eq(swept.last.reclaimed.blocks, 3);
    ck_assert_uint_eq(gl_groups_total(&swept.reclaimed).amount.blocks, 6);
    ck_assert_uint_eq(focus.last.without_stack[CLASS], 15); /* the kept ones count once */
    ck_assert(gl_focus_is_dense(&focus, CLASS));

    gl_swept_after_fork(&swept, &focus);
    ck_assert_uint_eq(swept.reclaimed.list.count, 0);
    ck_assert_uint_eq(focus.last.without_stack[CLASS], 0);
}
END_TEST

START_TEST(an_outcome_becomes_the_baseline_that_growth_is_judged_by)
{
    for (uint32_t stack = 0; stack < 100; stack++)
        add(stack, GL_LEAK_DIRECT, stack + 1, 0);
    int fd = memfd_create("outcome", 0);
    struct gl_outcome outcome;
    ck_assert(!gl_outcome_load(&outcome, fd));
    ck_assert(gl_outcome_save(&(struct gl_outcome){.groups = groups, .leaked = {7, 1}}, fd));
    ck_assert(gl_outcome_load(&outcome, fd));
    ck_assert_uint_eq(outcome.leaked.bytes, 7);

    static struct gl_baseline baseline;
    gl_baseline_replace(&baseline, &outcome);
    ck_assert_uint_eq(gl_groups_total(&baseline.groups).amount.blocks, 5050);
    gl_outcome_focus_on_growth(&(struct gl_outcome){.groups = groups}, &baseline, &focus);
    ck_assert(!gl_focus_is_dense(&focus, CLASS));
    add(GL_NO_STACK, GL_LEAK_DIRECT, 1, 0);
    gl_outcome_focus_on_growth(&(struct gl_outcome){.groups = groups}, &baseline, &focus);
    ck_assert(gl_focus_is_dense(&focus, CLASS));
}
END_TEST

int main(void)
{
    TCase *tests = tcase_create("tables");
    tcase_add_test(tests, a_stack_is_stored_once);
    tcase_add_test(tests, a_crowded_table_shortens_stacks_and_a_full_one_stops);
    tcase_add_loop_test(tests, estimates_share_out_what_was_counted, 0, GL_COUNT(shares));
    tcase_add_test(tests, groups_survive_growth);
    tcase_add_test(tests, a_size_is_dense_until_its_leaks_are_explained);
    tcase_add_test(tests, cycles_that_nobody_asked_for_are_seldom_dense);
    tcase_add_test(tests, a_stream_has_each_stack_once_and_counts_its_records);
    tcase_add_test(tests, a_failed_write_is_reported);
    tcase_add_test(tests, only_reclaimed_blocks_outlast_their_sweep);
    tcase_add_test(tests, an_outcome_becomes_the_baseline_that_growth_is_judged_by);
    Suite *suite = suite_create("report");
    suite_add_tcase(suite, tests);
    SRunner *runner = srunner_create(suite);
    srunner_run_all(runner, CK_ENV);
    int failures = srunner_ntests_failed(runner);
    srunner_free(runner);
    return failures == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
