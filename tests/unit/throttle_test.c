/* What allocating threads see of the pacer: how a falling heap lowers the threshold, and waits. */
#include "scan/pacer/throttle.h"
#include "tests/unit/support/harness.h"

#include <pthread.h>

#define KEPT (400 * GL_MIB)
#define MIN_HEAP (8 * GL_MIB)
#define FOR_GOOD (1000 * GL_SECOND) /* a slice that only a wake-up ends in time */

static struct gl_pacer pacer;
static struct gl_heap heap;

static void use(size_t bytes)
{
    heap.shards_used = 1;
    heap.shards[0].taken_bytes = bytes;
}

static void end_cycle(uint64_t growth_percent, size_t limit)
{
    struct gl_options options = {.growth_percent = growth_percent, .min_heap_bytes = MIN_HEAP};
    gl_pacer_init(&pacer, &options, limit);
    gl_pacer_learn(&pacer, &(struct gl_pacer_feedback){.kept_bytes = KEPT, .marking_ns = GL_MS});
    gl_throttle_end_cycle(pacer.trigger, pacer.goal);
    gl_throttle_watch(gl_pacer_slope(&pacer, KEPT, 0));
}

START_TEST(a_fall_lowers_the_threshold_to_about_what_the_pacer_then_plans)
{
    for (int round = 0; round < 10000; round++) {
        end_cycle(10 + random_below(300), random_below(2) ? GL_OFF : KEPT / 2 + random_below(KEPT));
        size_t before = gl_throttle_threshold(), used = random_below(KEPT / 2);
        gl_throttle_fall_to(used);
        gl_throttle_report_fall(&pacer);
        require(pacer.kept == used);
        require(gl_throttle_threshold() > used && gl_throttle_threshold() <= before);
        require(gl_throttle_threshold() <= pacer.goal + 3 * MIN_HEAP);
        require(gl_throttle_ceiling() >= gl_throttle_threshold());
    }
}
END_TEST

START_TEST(a_slight_fall_changes_nothing)
{
    end_cycle(100, GL_OFF);
    size_t trigger = pacer.trigger;
    gl_throttle_fall_to(KEPT / 4 * 3);
    gl_throttle_report_fall(&pacer);
    ck_assert(gl_throttle_threshold() == trigger && pacer.trigger == trigger);
}
END_TEST

START_TEST(a_fall_holds_for_the_rest_of_a_cycle_and_leaves_its_waits_short)
{
    end_cycle(100, GL_OFF);
    gl_throttle_begin_cycle(2 * KEPT, false);
    gl_throttle_fall_to(GL_MIB);
    gl_throttle_set(&heap, 3 * KEPT, 3 * KEPT);
    ck_assert_uint_le(gl_throttle_threshold(), 2 * MIN_HEAP);
    ck_assert_uint_eq(gl_throttle_ceiling(), 3 * KEPT);
}
END_TEST

START_TEST(no_fall_switches_the_throttle_on_again)
{
    end_cycle(100, GL_OFF);
    gl_throttle_switch_off();
    gl_throttle_fall_to(GL_MIB);
    ck_assert(gl_throttle_threshold() == GL_OFF);
}
END_TEST

static bool find_no_work(uint64_t deadline_ns)
{
    (void)deadline_ns;
    return false;
}

static void *wait_for_room(void *unused)
{
    gl_throttle_stall(&heap, GL_KIB, FOR_GOOD, find_no_work);
    return unused;
}

START_TEST(a_thread_beyond_the_threshold_waits_until_there_is_room)
{
    use(2 * KEPT);
    gl_throttle_begin_cycle(KEPT, false);
    pthread_t waiter;
    ck_assert_int_eq(pthread_create(&waiter, NULL, wait_for_room, NULL), 0);
    while (!gl_throttle_stalled_threads())
        gl_sleep_ns(GL_MS);
    if (_i)
        gl_throttle_set(&heap, 3 * KEPT, 3 * KEPT);
    else
        gl_throttle_end_cycle(3 * KEPT, 3 * KEPT);
    pthread_join(waiter, NULL);
    ck_assert(gl_throttle_stalled_ns() > 0 && gl_throttle_stalled_threads() == 0);
}
END_TEST

START_TEST(the_block_that_crosses_the_threshold_does_not_wait)
{
    use(2 * KEPT);
    gl_throttle_begin_cycle(KEPT, false);
    gl_throttle_stall(&heap, KEPT, GL_US, find_no_work);
    ck_assert_uint_eq(gl_throttle_stalled_ns(), 0);
}
END_TEST

static unsigned assists;

static bool earn_a_mib(uint64_t deadline_ns)
{
    (void)deadline_ns;
    gl_throttle_set(&heap, KEPT + ++assists * GL_MIB, KEPT);
    return true;
}

START_TEST(a_thread_assists_until_it_has_earned_its_room)
{
    use(KEPT + 5 * GL_MIB);
    gl_throttle_begin_cycle(KEPT, false);
    gl_throttle_stall(&heap, GL_KIB, FOR_GOOD, earn_a_mib);
    ck_assert_uint_eq(assists, 5);
}
END_TEST

static bool count_attempt(uint64_t deadline_ns)
{
    assists++;
    return find_no_work(deadline_ns);
}

START_TEST(a_long_debt_is_slept_off_without_polling)
{
    use(2 * KEPT);
    gl_throttle_begin_cycle(KEPT, false);
    gl_throttle_stall(&heap, GL_KIB, 100 * GL_US, count_attempt);
    ck_assert_uint_ge(gl_throttle_stalled_ns(), 5 * GL_MS);
    ck_assert_uint_le(assists, 2);
}
END_TEST

START_TEST(a_metered_threshold_rises_with_time_up_to_the_ceiling)
{
    gl_throttle_begin_cycle(KEPT, false);
    gl_throttle_meter(KEPT, GL_MIB, KEPT + 2 * GL_MIB);
    gl_sleep_ns(4 * GL_MS);
    use(KEPT + 2 * GL_MIB);
    gl_throttle_stall(&heap, 0, GL_US, count_attempt);
    ck_assert_uint_eq(assists, 0);
    use(KEPT + 3 * GL_MIB);
    gl_throttle_stall(&heap, 0, GL_US, count_attempt);
    ck_assert_uint_gt(assists, 0);
}
END_TEST

int main(void)
{
    TCase *cases = tcase_create("throttle");
    tcase_add_test(cases, a_fall_lowers_the_threshold_to_about_what_the_pacer_then_plans);
    tcase_add_test(cases, a_slight_fall_changes_nothing);
    tcase_add_test(cases, a_fall_holds_for_the_rest_of_a_cycle_and_leaves_its_waits_short);
    tcase_add_test(cases, no_fall_switches_the_throttle_on_again);
    tcase_add_loop_test(cases, a_thread_beyond_the_threshold_waits_until_there_is_room, 0, 2);
    tcase_add_test(cases, the_block_that_crosses_the_threshold_does_not_wait);
    tcase_add_test(cases, a_thread_assists_until_it_has_earned_its_room);
    tcase_add_test(cases, a_long_debt_is_slept_off_without_polling);
    tcase_add_test(cases, a_metered_threshold_rises_with_time_up_to_the_ceiling);
    return run_cases("throttle", cases);
}
