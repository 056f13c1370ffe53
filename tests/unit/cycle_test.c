/* Whole cycles, on the collector's own thread and from this process's real roots. */
#include "scan/barrier/probe.h"
#include "scan/runtime/scheduler.h"
#include "scan/threads/threads.h"
#include "tests/unit/support/bare_heap.h"

enum { BLOCKS = 100, BLOCK_BYTES = 1000 };

static struct gl_options options;
static volatile uintptr_t list, hidden[BLOCKS];

static void start(enum gl_mode mode, enum gl_barrier_kind barrier)
{
    gl_options_default(&options);
    options.mode = mode;
    options.barrier = barrier;
    options.growth_percent = GL_OFF;
    options.generational = true;
    gl_threads_init();
    gl_stats_start(&options);
    gl_collector_init(
        &(struct gl_collector_setup){.heap = &heap,
                                     .options = &options,
                                     .own_data = gl_range_at((uintptr_t)&heap, sizeof heap),
                                     .store = GL_DEFAULT_STORE});
}

/* A list whose links point into the middle of each block, and as many blocks that nothing holds. */
static GL_NOINLINE void allocate_blocks(void)
{
    for (size_t i = 0; i < BLOCKS; i++) {
        uintptr_t *block = (uintptr_t *)allocate(BLOCK_BYTES);
        block[0] = list;
        list = (uintptr_t)block + BLOCK_BYTES / 2;
        block = (uintptr_t *)allocate(BLOCK_BYTES);
        block[0] = i;
        hidden[i] = ~(uintptr_t)block;
    }
}

static void check_list(void)
{
    size_t length = 0;
    for (uintptr_t link = list; link; link = *(uintptr_t *)(link - BLOCK_BYTES / 2), length++)
        require(gl_state_is_plain(gl_slot_state(slot_of(link))));
    ck_assert_uint_eq(length, BLOCKS);
}

static size_t count_hidden_blocks(void)
{
    size_t count = 0;
    for (size_t i = 0; i < BLOCKS; i++)
        count += is_allocated(~hidden[i]) && *(uintptr_t *)~hidden[i] == i;
    return count;
}

static const struct gl_cycle_record *last_cycle(void)
{
    return &gl_scheduler_cycle()->record;
}

/* A stale word on the stack or in a register may keep a few. */
enum { NEARLY_ALL = BLOCKS - 10 };

START_TEST(each_exact_barrier_frees_the_leaks_and_nothing_else)
{
    const enum gl_barrier_kind kind = (enum gl_barrier_kind)_i;
    start(GL_MODE_COLLECT, kind);
    allocate_blocks();
    ck_assert_ptr_null(gl_collect_now());
    check_list();
    ck_assert_uint_ge(last_cycle()->reclaimed_blocks, NEARLY_ALL);
    ck_assert_uint_eq(count_hidden_blocks(), BLOCKS - last_cycle()->reclaimed_blocks);
    ck_assert(last_cycle()->barrier == kind || gl_barrier_probe(kind));
    ck_assert(heap.phase == GL_HEAP_IDLE && gl_stats_totals().cycles == 1);
    /* Only a barrier that tracks pages needs both a start pause and mark termination. */
    bool tracks = gl_scheduler_cycle()->barrier != NULL;
    ck_assert(tracks ? gl_stats_totals().pauses >= 2 : gl_stats_totals().pauses == 1);
}
END_TEST

START_TEST(the_other_modes_find_the_leaks_and_leave_their_bytes)
{
    const struct {
        enum gl_mode mode;
        enum gl_barrier_kind barrier;
        bool condemns;
    } cases[] = {{GL_MODE_PARK, GL_BARRIER_AUTO, true},
                 {GL_MODE_PARK, GL_BARRIER_OPTIMISTIC, true},
                 {GL_MODE_AUDIT, GL_BARRIER_AUTO, true},
                 {GL_MODE_REPORT, GL_BARRIER_AUTO, false}};
    start(cases[_i].mode, cases[_i].barrier);
    allocate_blocks();
    ck_assert_ptr_null(gl_collect_now());
    check_list();
    ck_assert_uint_ge(last_cycle()->unreachable_blocks, NEARLY_ALL);
    ck_assert_uint_eq(count_hidden_blocks(), BLOCKS);
    size_t condemned = 0;
    for (size_t i = 0; i < BLOCKS; i++)
        condemned += gl_state_is_condemned(gl_slot_state(slot_of(~hidden[i])));
    ck_assert_uint_eq(condemned, cases[_i].condemns ? last_cycle()->unreachable_blocks : 0);
}
END_TEST

START_TEST(an_interrupted_cycle_sweeps_nothing_and_counts_as_no_failure)
{
    start(GL_MODE_COLLECT, (enum gl_barrier_kind)_i);
    allocate_blocks();
    gl_collector_start();
    gl_scheduler_interrupt();
    ck_assert_ptr_eq(gl_collect_now(), gl_cycle_interrupted);
    ck_assert(heap.phase == GL_HEAP_IDLE && gl_stats_totals().abandoned_cycles == 0);
    ck_assert_uint_eq(last_cycle()->unreachable_blocks, 0);
    gl_scheduler_end_interruption();
    ck_assert_ptr_null(gl_collect_now());
    check_list();
    ck_assert_uint_ge(last_cycle()->reclaimed_blocks, NEARLY_ALL);
}
END_TEST

START_TEST(a_halted_collector_still_counts_the_leaks)
{
    start(GL_MODE_COLLECT, GL_BARRIER_AUTO);
    allocate_blocks();
    ck_assert(gl_collector_halt("first") && !gl_collector_halt("second"));
    ck_assert_ptr_null(gl_collect_now());
    ck_assert_uint_ge(last_cycle()->unreachable_blocks, NEARLY_ALL);
    ck_assert_uint_eq(count_hidden_blocks(), BLOCKS);
}
END_TEST

START_TEST(a_minor_cycle_leaves_old_garbage_to_a_major_one)
{
    start(GL_MODE_COLLECT, GL_BARRIER_AUTO);
    allocate_blocks();
    ck_assert_ptr_null(gl_collect_now());
    bool tracks = gl_scheduler_cycle()->barrier != NULL;
    list = 0;
    ck_assert_ptr_null(gl_collect_for(GL_TRIGGER_GROWTH));
    ck_assert(last_cycle()->minor == tracks);
    ck_assert(!tracks || last_cycle()->live_bytes >= (size_t)BLOCKS * BLOCK_BYTES);
    ck_assert_ptr_null(gl_collect_now());
    ck_assert(!last_cycle()->minor);
}
END_TEST

int main(void)
{
    TCase *cases = tcase_create("cycle");
    tcase_add_checked_fixture(cases, set_up_heap, NULL);
    tcase_add_loop_test(cases, each_exact_barrier_frees_the_leaks_and_nothing_else, 0,
                        GL_BARRIER_OPTIMISTIC);
    tcase_add_loop_test(cases, the_other_modes_find_the_leaks_and_leave_their_bytes, 0, 4);
    tcase_add_loop_test(cases, an_interrupted_cycle_sweeps_nothing_and_counts_as_no_failure, 0,
                        GL_BARRIER_OPTIMISTIC);
    tcase_add_test(cases, a_halted_collector_still_counts_the_leaks);
    tcase_add_test(cases, a_minor_cycle_leaves_old_garbage_to_a_major_one);
    return run_cases("cycle", cases);
}
