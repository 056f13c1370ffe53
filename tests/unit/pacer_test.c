/* The pacer against a simulated program and marker. The bounds are loose on purpose: they state
 * what a user relies on, and leave the constants free for tuning. */
#include "scan/pacer/pacer.h"
#include "tests/unit/support/harness.h"

enum { STEPS = 200, RESCAN_STEPS = 20, WARM_UP = 5, CYCLES = 30 };
#define LIVE (400 * GL_MIB)
#define MIN_HEAP (8 * GL_MIB)

static struct gl_pacer pacer;
static size_t used;

struct program {
    size_t live;
    double speed;    /* bytes allocated for each byte marked */
    double floating; /* the share of a cycle's allocation that it keeps although dead */
};

struct outcome {
    size_t peak, least_allocated; /* of any one cycle */
    double waiting;               /* the worst share of a marking that the program lost */
};

static void start(uint64_t growth_percent, size_t limit)
{
    struct gl_options options = {.growth_percent = growth_percent, .min_heap_bytes = MIN_HEAP};
    gl_pacer_init(&pacer, &options, limit);
    used = 0;
}

/* The marker does a byte per nanosecond. */
static void run_cycle(struct program program, struct outcome *outcome)
{
    require(pacer.trigger > used && pacer.trigger <= pacer.goal && pacer.goal != GL_OFF);
    size_t before = used, begin = used = pacer.trigger, live = gl_min(program.live, begin);
    size_t step_ns = live / STEPS + 1, wanted = (size_t)(program.speed * (double)step_ns) + 1;
    struct gl_pacer_feedback feedback = {.marking_ns = (STEPS + RESCAN_STEPS) * step_ns};
    for (size_t step = 0, previous = 0; step < STEPS + RESCAN_STEPS; step++) {
        size_t allowance =
            gl_pacer_allowance(&pacer, begin, gl_min(step * step_ns, live), step >= STEPS);
        require(allowance >= previous && allowance > begin);
        previous = allowance;
        size_t granted = gl_min(wanted, gl_excess(allowance, used));
        used += granted;
        feedback.stalled_ns += step_ns * (wanted - granted) / wanted;
    }
    outcome->peak = gl_max(outcome->peak, used);
    outcome->least_allocated = gl_min(outcome->least_allocated, used - before);
    double waiting = (double)feedback.stalled_ns / (double)feedback.marking_ns;
    outcome->waiting = waiting > outcome->waiting ? waiting : outcome->waiting;

    feedback.grown_bytes = used - begin;
    feedback.floating_bytes = (size_t)(program.floating * (double)feedback.grown_bytes);
    used = feedback.kept_bytes = gl_min(program.live + feedback.floating_bytes, used);
    gl_pacer_learn(&pacer, &feedback);
}

static struct outcome run_cycles(struct program program, int count)
{
    struct outcome outcome = {.least_allocated = SIZE_MAX};
    while (count--)
        run_cycle(program, &outcome);
    return outcome;
}

/* Builds up the live data, and tells how the cycles go once they have settled. */
static struct outcome settle(struct program program)
{
    for (int cycles = 0; used < program.live; cycles++) {
        require(cycles < 100);
        run_cycles(program, 1);
    }
    run_cycles(program, WARM_UP);
    return run_cycles(program, CYCLES);
}

static const uint64_t growths[] = {25, 50, 100, 300};

START_TEST(cycles_end_near_the_goal_and_hardly_hold_the_program_up)
{
    size_t headroom = LIVE / 100 * growths[_i];
    for (int share = 5; share <= 45; share += 10) {
        start(growths[_i], GL_OFF);
        struct outcome outcome =
            settle((struct program){LIVE, share * (double)growths[_i] / 1e4, 0.1});
        ck_assert_uint_le(outcome.peak, LIVE + headroom + headroom / 10);
        ck_assert_uint_ge(outcome.least_allocated, headroom / 2);
        ck_assert_double_le(outcome.waiting, 0.1);
    }
}
END_TEST

START_TEST(a_program_that_outruns_the_marker_is_held_near_the_goal)
{
    size_t headroom = LIVE / 100 * growths[_i];
    for (int tenths = 0; tenths <= 5; tenths++) {
        start(growths[_i], GL_OFF);
        struct outcome outcome = settle((struct program){LIVE, 20, tenths / 10.0});
        ck_assert_uint_le(outcome.peak, LIVE + headroom + headroom / 3);
        ck_assert_uint_ge(outcome.least_allocated, headroom / 3);
    }
}
END_TEST

START_TEST(the_pacer_follows_changes_in_speed_and_size)
{
    start(100, GL_OFF);
    settle((struct program){LIVE, 0.01, 0});
    run_cycles((struct program){LIVE, 0.5, 0}, 3);
    ck_assert_double_le(run_cycles((struct program){LIVE, 0.5, 0}, 1).waiting, 0.1);
    ck_assert_uint_le(settle((struct program){LIVE / 10, 0.5, 0}).peak, LIVE / 4);
}
END_TEST

START_TEST(a_heap_that_only_grows_takes_few_cycles)
{
    start(100, GL_OFF);
    run_cycles((struct program){SIZE_MAX / 4, _i ? 5 : 0.05, 0}, 20);
    ck_assert_uint_ge(used, 1024 * MIN_HEAP);
}
END_TEST

START_TEST(growth_starts_no_cycle_below_min_heap_or_when_off)
{
    start(100, GL_OFF);
    for (int cycle = 0; cycle < CYCLES; cycle++) {
        require(pacer.trigger >= MIN_HEAP);
        require(run_cycles((struct program){random_size(20), 50, 0.1}, 1).peak <= 2 * MIN_HEAP);
    }
    start(GL_OFF, GL_OFF);
    gl_pacer_learn(&pacer, &(struct gl_pacer_feedback){.kept_bytes = LIVE, .marking_ns = GL_MS});
    gl_pacer_back_off(&pacer, LIVE);
    ck_assert(pacer.trigger == GL_OFF && gl_pacer_allowance(&pacer, LIVE, 0, false) == GL_OFF);
}
END_TEST

START_TEST(the_limit_holds_while_live_data_fits)
{
    for (size_t percent = 55; percent <= 85; percent += 10) {
        size_t limit = LIVE / percent * 100;
        start(_i % 2 ? GL_OFF : 100, limit);
        struct outcome outcome = settle((struct program){LIVE, _i / 2 ? 20 : 0.05, 0.2});
        ck_assert_uint_le(outcome.peak, limit + limit / 20);
        ck_assert_uint_ge(outcome.least_allocated, (limit - LIVE) / 2);
        ck_assert(pacer.limited && !pacer.over_limit);
    }
}
END_TEST

START_TEST(no_death_spiral_at_or_beyond_the_limit)
{
    const size_t percents[] = {95, 99, 100, 101, 150, 1000};
    size_t limit = LIVE / percents[_i] * 100;
    start(100, limit);
    struct outcome outcome = settle((struct program){LIVE, 2, 0.2});
    /* Marking costs LIVE each time, so this bounds the work for each byte allocated. */
    ck_assert_uint_ge(outcome.least_allocated, percents[_i] > 110 ? LIVE / 4 : LIVE / 25);
    ck_assert_uint_le(outcome.peak, LIVE / 2 * 5);
    ck_assert(percents[_i] <= 110 || pacer.over_limit);

    outcome = settle((struct program){limit / 4 * 3, 2, 0.2});
    ck_assert(!pacer.over_limit && outcome.peak <= limit + limit / 20);
}
END_TEST

START_TEST(promoted_garbage_brings_a_major_cycle_before_the_goal)
{
    start(100, GL_OFF);
    settle((struct program){LIVE, 0.1, 0});
    int minors = 0;
    for (; !pacer.wants_major; minors++) {
        used += LIVE / 50;
        require(used < 2 * LIVE);
        gl_pacer_learn(&pacer, &(struct gl_pacer_feedback){.minor = true, .kept_bytes = used});
        require(pacer.goal <= LIVE / 2 * 5);
    }
    ck_assert_int_ge(minors, 5);
    run_cycles((struct program){LIVE, 0.1, 0}, 1);
    ck_assert(!pacer.wants_major);
}
END_TEST

/* A cycle that takes a nanosecond a byte, and ends with `kept` bytes in the heap. */
static void cycle_at_trigger(uint64_t *now_ns, size_t reclaimed, size_t kept)
{
    size_t begin = pacer.trigger;
    gl_pacer_learn(&pacer, &(struct gl_pacer_feedback){.kept_bytes = kept});
    gl_pacer_weigh(&pacer, begin, reclaimed, begin, *now_ns + begin);
    *now_ns += begin;
}

enum habit { LEAKS, FREES_BETWEEN_CYCLES, FREES_IN_THE_LAST_CYCLE };

/* A program that fills its heap a hundred times a second and empties it again, for two minutes.
 * Returns the share of the time that cycles took, and counts the falls that were ignored. */
static double fill_and_empty(enum habit habit, int *ignored_falls)
{
    uint64_t now_ns = 0, working_ns = 0;
    start(100, GL_OFF);
    for (; now_ns < 120 * GL_SECOND; now_ns += 10 * GL_MS, working_ns += 10 * GL_MS) {
        for (bool full = false; !full && pacer.trigger < LIVE;) {
            size_t leaked = habit == LEAKS ? pacer.trigger / 4 : 0;
            full = habit == FREES_IN_THE_LAST_CYCLE && pacer.trigger > LIVE / 2;
            cycle_at_trigger(&now_ns, leaked, full ? 0 : pacer.trigger - leaked);
        }
        if (gl_pacer_slope(&pacer, pacer.kept, now_ns).floor)
            gl_pacer_shrink(&pacer, 0);
        else
            ++*ignored_falls;
    }
    return 1 - (double)working_ns / (double)now_ns;
}

START_TEST(the_trigger_follows_every_fall_if_that_reclaims_something)
{
    int ignored_falls = 0;
    fill_and_empty(LEAKS, &ignored_falls);
    ck_assert_int_eq(ignored_falls, 0);
}
END_TEST

START_TEST(a_program_that_only_fills_its_heap_again_is_spared_the_cycles)
{
    int ignored_falls = 0;
    double share = fill_and_empty((enum habit)_i, &ignored_falls);
    ck_assert(share > 0 && share < 0.05 && ignored_falls > 0);
}
END_TEST

START_TEST(a_cycle_that_began_before_a_fall_is_weighed_by_what_it_keeps)
{
    start(100, GL_OFF);
    gl_pacer_learn(&pacer, &(struct gl_pacer_feedback){.kept_bytes = LIVE});
    gl_pacer_shrink(&pacer, 0);
    gl_pacer_learn(&pacer, &(struct gl_pacer_feedback){.kept_bytes = MIN_HEAP});
    gl_pacer_weigh(&pacer, LIVE, MIN_HEAP, GL_SECOND, GL_SECOND);
    ck_assert_uint_le(pacer.goal, 3 * MIN_HEAP);
}
END_TEST

START_TEST(an_early_fall_is_forgotten_once_the_heap_has_outgrown_it)
{
    uint64_t now_ns = 0;
    start(100, GL_OFF);
    while (pacer.kept < LIVE / 10)
        cycle_at_trigger(&now_ns, 0, pacer.trigger);
    gl_pacer_shrink(&pacer, 0);
    while (pacer.kept < LIVE)
        cycle_at_trigger(&now_ns, 0, pacer.trigger);
    ck_assert(gl_pacer_slope(&pacer, pacer.kept, now_ns).floor);
}
END_TEST

START_TEST(abandoned_cycles_get_rarer)
{
    start(100, _i ? 64 * GL_MIB : GL_OFF);
    for (int attempts = 0; pacer.trigger < 1024 * MIN_HEAP; attempts++) {
        gl_pacer_back_off(&pacer, pacer.trigger);
        require(attempts < 100 && pacer.trigger < pacer.goal);
    }
}
END_TEST

START_TEST(any_figures_leave_room_to_allocate)
{
    for (int round = 0; round < 100000; round++) {
        struct gl_options options = {.growth_percent = random_size(63) - 1,
                                     .min_heap_bytes = random_size(63) - 1};
        gl_pacer_init(&pacer, &options, random_below(2) ? GL_OFF : random_size(63));
        size_t kept = random_size(39);
        gl_pacer_learn(&pacer, &(struct gl_pacer_feedback){.minor = random_below(2),
                                                           .kept_bytes = kept,
                                                           .floating_bytes = random_size(39),
                                                           .root_bytes = random_size(46),
                                                           .grown_bytes = random_size(39),
                                                           .marking_ns = random_size(44) - 1,
                                                           .stalled_ns = random_size(44)});
        require(pacer.trigger > kept && pacer.trigger <= pacer.goal);
        size_t begin = random_size(39);
        require(gl_pacer_allowance(&pacer, begin, random_size(39), random_below(2)) > begin);
    }
}
END_TEST

static size_t trigger_with_store(size_t store_bytes)
{
    start(100, GL_OFF);
    gl_pacer_learn(&pacer,
                   &(struct gl_pacer_feedback){.kept_bytes = GL_MIB, .store_bytes = store_bytes});
    return pacer.trigger;
}

START_TEST(a_lasting_leak_is_evicted_in_larger_but_bounded_batches)
{
    size_t usual = trigger_with_store(0), store = 4096 * GL_MIB;
    ck_assert_uint_le(usual, MIN_HEAP + MIN_HEAP / 2);
    size_t lasting = trigger_with_store(store);
    ck_assert(lasting > 2 * usual && lasting - usual < store / 100);
    ck_assert_uint_le(trigger_with_store(100 * store), 8 * MIN_HEAP);
}
END_TEST

static size_t headroom_after(struct gl_pacer_feedback feedback)
{
    gl_pacer_learn(&pacer, &feedback);
    return pacer.goal - feedback.kept_bytes;
}

START_TEST(mappings_and_threads_earn_headroom_in_proportion)
{
    start(100, GL_OFF);
    struct gl_pacer_feedback feedback = {.kept_bytes = GL_MIB};
    size_t *count = _i ? &feedback.threads : &feedback.mappings;
    *count = 10000;
    size_t headroom = headroom_after(feedback);
    *count = 100000;
    ck_assert(headroom > 3 * MIN_HEAP && headroom_after(feedback) > 9 * headroom);
}
END_TEST

START_TEST(rescans_earn_headroom_only_for_a_small_heap)
{
    start(100, GL_OFF);
    struct gl_pacer_feedback feedback = {.kept_bytes = MIN_HEAP, .rescanned_bytes = 10 * LIVE};
    size_t headroom = headroom_after(feedback);
    ck_assert(headroom > 2 * MIN_HEAP && headroom <= 4 * MIN_HEAP);
    feedback.kept_bytes = LIVE;
    ck_assert_uint_le(headroom_after(feedback), LIVE);
}
END_TEST

START_TEST(barren_cycles_come_more_rarely_until_one_finds_a_leak)
{
    const size_t live = 64 * GL_MIB;
    struct gl_pacer_feedback feedback = {.kept_bytes = live, .barren = true, .forced = true};
    start(100, GL_OFF);
    gl_pacer_set_memory(&pacer, SIZE_MAX);
    size_t usual = headroom_after(feedback);
    ck_assert_uint_le(usual, live);
    feedback.forced = false;
    size_t first = headroom_after(feedback), second = headroom_after(feedback);
    ck_assert(first > usual && second > first);
    ck_assert_uint_eq(gl_pacer_allowance(&pacer, pacer.trigger, 0, false), pacer.goal);
    feedback.barren = false;
    ck_assert_uint_eq(headroom_after(feedback), usual);
}
END_TEST

START_TEST(a_small_heap_gets_no_stretch_from_what_one_cycle_marks)
{
    start(100, GL_OFF);
    gl_pacer_set_memory(&pacer, SIZE_MAX);
    headroom_after((struct gl_pacer_feedback){.kept_bytes = 2 * MIN_HEAP, .barren = true});
    ck_assert_uint_le(gl_pacer_allowance(&pacer, pacer.trigger, LIVE / 4, true), LIVE / 2);
}
END_TEST

START_TEST(barren_cycles_risk_only_a_small_part_of_memory)
{
    for (int round = 0; round < 10000; round++) {
        size_t memory = random_size(42), limit = random_below(2) ? GL_OFF : random_size(36);
        struct gl_pacer_feedback feedback = {.kept_bytes = random_size(34)};
        start(100, limit);
        gl_pacer_set_memory(&pacer, memory);
        size_t usual = feedback.kept_bytes + headroom_after(feedback);
        feedback.barren = true;
        for (int cycle = 0; cycle < 10; cycle++)
            headroom_after(feedback);
        require(pacer.goal <= gl_max(usual, gl_min(memory / 8, 1024 * GL_MIB)));
        require(feedback.kept_bytes > limit / 2 || pacer.goal <= gl_max(usual, limit));
    }
}
END_TEST

int main(void)
{
    TCase *cases = tcase_create("pacer");
    tcase_add_test(cases, a_lasting_leak_is_evicted_in_larger_but_bounded_batches);
    tcase_add_loop_test(cases, cycles_end_near_the_goal_and_hardly_hold_the_program_up, 0,
                        GL_COUNT(growths));
    tcase_add_loop_test(cases, a_program_that_outruns_the_marker_is_held_near_the_goal, 0,
                        GL_COUNT(growths));
    tcase_add_test(cases, the_pacer_follows_changes_in_speed_and_size);
    tcase_add_loop_test(cases, a_heap_that_only_grows_takes_few_cycles, 0, 2);
    tcase_add_test(cases, growth_starts_no_cycle_below_min_heap_or_when_off);
    tcase_add_loop_test(cases, the_limit_holds_while_live_data_fits, 0, 4);
    tcase_add_loop_test(cases, no_death_spiral_at_or_beyond_the_limit, 0, 6);
    tcase_add_test(cases, promoted_garbage_brings_a_major_cycle_before_the_goal);
    tcase_add_test(cases, the_trigger_follows_every_fall_if_that_reclaims_something);
    tcase_add_loop_test(cases, a_program_that_only_fills_its_heap_again_is_spared_the_cycles,
                        FREES_BETWEEN_CYCLES, FREES_IN_THE_LAST_CYCLE + 1);
    tcase_add_test(cases, a_cycle_that_began_before_a_fall_is_weighed_by_what_it_keeps);
    tcase_add_test(cases, an_early_fall_is_forgotten_once_the_heap_has_outgrown_it);
    tcase_add_loop_test(cases, abandoned_cycles_get_rarer, 0, 2);
    tcase_add_test(cases, any_figures_leave_room_to_allocate);
    tcase_add_loop_test(cases, mappings_and_threads_earn_headroom_in_proportion, 0, 2);
    tcase_add_test(cases, rescans_earn_headroom_only_for_a_small_heap);
    tcase_add_test(cases, barren_cycles_come_more_rarely_until_one_finds_a_leak);
    tcase_add_test(cases, a_small_heap_gets_no_stretch_from_what_one_cycle_marks);
    tcase_add_test(cases, barren_cycles_risk_only_a_small_part_of_memory);
    return run_cases("pacer", cases);
}
