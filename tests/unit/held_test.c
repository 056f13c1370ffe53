/* The ledger of what the kernel holds, against a model of a queue. */
#include "scan/held/pins.h"
#include "tests/unit/support/harness.h"

enum { WORDS = 6000 }; /* more than the journal takes */

static struct gl_ledger ledger = GL_LEDGER_EMPTY;
static bool visited[WORDS];

static void lock_ledger(void)
{
    gl_lock(&ledger.lock, GL_RANK_HELD);
}

static uint64_t word_of(size_t index)
{
    return GL_TAG_VALUE + 16 * index;
}

static gl_source pipe_of(uint64_t id)
{
    return gl_source_of(GL_HELD_PIPE, id);
}

static void send_word(gl_source source, size_t index, uint64_t since, uint64_t route)
{
    struct gl_message message = {source, .since = since, .weight = 8, .route = route};
    gl_ledger_hold(&ledger, gl_ledger_send(&ledger, &message), word_of(index));
}

static void send_in_order(size_t index)
{
    send_word(pipe_of(1), index, ledger.clock, 0);
}

static struct gl_moment ask(void)
{
    return gl_ledger_now(&ledger, gl_ledger_find(&ledger, pipe_of(1)));
}

static void answer(struct gl_moment asked, size_t messages)
{
    gl_ledger_settle(&ledger, pipe_of(1), asked, 8 * messages, 0);
    gl_ledger_sweep(&ledger, (struct gl_listed){0});
}

static void note_visit(void *count, uintptr_t word, const char *what, int key)
{
    (void)key;
    require(what != NULL);
    visited[(word - word_of(0)) / 16] = true;
    ++*(size_t *)count;
}

static size_t visit(bool only_new)
{
    size_t count = 0;
    memset(visited, 0, sizeof visited);
    gl_ledger_visit(&ledger, note_visit, &count, only_new);
    return count;
}

START_TEST(exactly_the_unread_messages_are_held)
{
    seed_random(_i);
    for (size_t sent = 0, received = 0; sent < WORDS - 100;) {
        for (size_t end = sent + 1 + random_below(100); sent < end; sent++)
            send_in_order(sent);
        received += random_below(sent - received + 1);
        answer(ask(), sent - received);
        require(visit(false) == sent - received);
        for (size_t i = received; i < sent; i++)
            require(visited[i]);
    }
}
END_TEST

START_TEST(an_answer_releases_nothing_sent_since_the_question)
{
    send_in_order(0);
    send_in_order(1);
    struct gl_moment asked = ask();
    send_in_order(1);
    answer(asked, 0);
    ck_assert(visit(false) == 1 && visited[1]);
}
END_TEST

/* The calls overlap, or the messages have different priorities. */
START_TEST(of_two_messages_in_unknown_order_either_may_be_the_one_left)
{
    send_in_order(0);
    send_word(pipe_of(1), 1, _i ? ledger.clock : 0, (uint64_t)_i);
    answer(ask(), 1);
    ck_assert_uint_eq(visit(false), 2);
    answer(ask(), 0);
    ck_assert_uint_eq(visit(false), 0);
}
END_TEST

START_TEST(a_word_that_is_sent_again_is_new)
{
    send_in_order(0);
    send_in_order(1);
    gl_ledger_restart_journal(&ledger);
    ck_assert_uint_eq(visit(true), 0);
    send_in_order(1);
    send_in_order(1);
    ck_assert(visit(true) == 1 && visited[1]);
}
END_TEST

START_TEST(a_full_journal_loses_nothing)
{
    for (size_t i = 0; i < WORDS; i++)
        send_in_order(i);
    ck_assert_uint_eq(visit(true), WORDS);
}
END_TEST

START_TEST(the_tables_stop_growing_without_cycles)
{
    for (uint64_t id = 1; id < 3 * GL_LEDGER_CHANNELS; id++)
        send_word(pipe_of(id), 0, ledger.clock, 0);
    ck_assert_uint_eq(visit(false), GL_LEDGER_CHANNELS + 1);
}
END_TEST

START_TEST(a_word_without_room_marks_the_ledger_as_incomplete)
{
    deny_memory(true);
    for (size_t i = 0; i < (size_t)1 << 22 && !ledger.lost; i++)
        send_in_order(i);
    deny_memory(false);
    ck_assert(ledger.lost);
}
END_TEST

static struct gl_channel *begin_request(void)
{
    return gl_ledger_request(&ledger, gl_source_of(GL_HELD_RING_REQUEST, 1), 0, -1);
}

static void complete_request(void)
{
    gl_ledger_complete(&ledger, gl_source_of(GL_HELD_RING_REQUEST, 1));
    gl_ledger_sweep(&ledger, (struct gl_listed){0});
}

START_TEST(a_word_that_is_written_to_two_pipes_outlasts_either)
{
    gl_ledger_hold_for(&ledger, begin_request(), word_of(0), pipe_of(_i ? 1 : 2));
    gl_ledger_hold_for(&ledger, begin_request(), word_of(0), pipe_of(_i ? 2 : 1));
    complete_request();
    complete_request();
    send_in_order(1);
    answer(ask(), 0);
    ck_assert(visit(false) == 1 && visited[0]);
}
END_TEST

static void add_bytes(void *bytes, struct gl_range pages)
{
    *(size_t *)bytes += pages.end - pages.start;
}

static size_t pinned_pages(void)
{
    size_t bytes = 0;
    gl_pins_harvest(&ledger, add_bytes, &bytes);
    return bytes / GL_PAGE;
}

START_TEST(a_pinned_buffer_is_dirty_until_a_harvest_after_its_completion)
{
    gl_pins_add(&ledger, begin_request(), (struct gl_buffers){2 * GL_PAGE - 1, 2, false});
    ck_assert_uint_eq(pinned_pages(), 2);
    ck_assert_uint_eq(pinned_pages(), 2);
    complete_request();
    ck_assert_uint_eq(pinned_pages(), 2);
    ck_assert_uint_eq(pinned_pages(), 0);
}
END_TEST

int main(void)
{
    TCase *cases = tcase_create("held");
    tcase_add_checked_fixture(cases, lock_ledger, NULL);
    tcase_add_loop_test(cases, exactly_the_unread_messages_are_held, 0, 4);
    tcase_add_test(cases, an_answer_releases_nothing_sent_since_the_question);
    tcase_add_loop_test(cases, of_two_messages_in_unknown_order_either_may_be_the_one_left, 0, 2);
    tcase_add_test(cases, a_word_that_is_sent_again_is_new);
    tcase_add_test(cases, a_full_journal_loses_nothing);
    tcase_add_test(cases, the_tables_stop_growing_without_cycles);
    tcase_add_test(cases, a_word_without_room_marks_the_ledger_as_incomplete);
    tcase_add_loop_test(cases, a_word_that_is_written_to_two_pipes_outlasts_either, 0, 2);
    tcase_add_test(cases, a_pinned_buffer_is_dirty_until_a_harvest_after_its_completion);
    return run_cases("held", cases);
}
