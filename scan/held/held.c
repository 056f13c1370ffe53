/* The collector's side of held.h: when to survey the kernel, and what follows from the answers. */
#include "scan/held/held.h"

#include "scan/held/aio.h"
#include "scan/held/pins.h"
#include "scan/held/unreported.h"
#include "scan/held/uring_instances.h"
#include "scan/os/proc.h"
#include "scan/os/program_flags.h"
#include "scan/os/proxy.h"
#include "scan/os/service.h"

#include <fcntl.h>

/* A thorough survey that costs more than this is followed by a proportional rest from them, which
 * keeps surveys to a few percent of one processor however many descriptors there are. */
enum { FREE_COST = 1024 };
#define REST_PER_COST (20 * GL_US)

/* What the kernel lets go of during a rest looks live. So a rest also ends when the heap has grown
 * by half, and by enough to be worth the survey. */
enum { GROWTH_PER_COST = 512 };

/* A receiver takes a signal or a queued message first and copies it out afterwards, and may be
 * preempted in between. The last this many of a queue wait for another refresh. */
enum { IN_TRANSIT = 8 };

static struct {
    enum gl_held_effort effort;
    uint64_t rest_until_ns;
    size_t cost, least_heap_bytes; /* of the last thorough survey, and since it */
    bool thorough;                 /* this cycle's surveys */
    bool failed;                   /* one of them */
    _Atomic bool running;
} surveys;

static const char lost[] = "a pointer that the kernel holds could not be recorded";

static _Atomic bool searches_messages = true;

void gl_held_search_messages(bool search)
{
    searches_messages = search;
}

bool gl_held_searches_messages(void)
{
    return gl_load_relaxed(&searches_messages);
}

/* ---- One survey ---- */

struct survey_run {
    struct gl_survey survey;
    bool in_pause;
    bool needs_proc, has_closed_rings;
};

static void put_questions(struct gl_survey *survey, const struct gl_ledger *ledger)
{
    size_t cursor = 0;
    for (const struct gl_channel *channel; (channel = gl_table_next(&ledger->channels, &cursor));) {
        struct gl_question *question = gl_source_is_queue(channel->key.first)
                                           ? gl_vector_push(&survey->questions, sizeof *question)
                                           : NULL;
        bool empty = channel->seen_empty && channel->seen_empty >= channel->last_serial;
        if (question)
            *question = (struct gl_question){channel->key.first, gl_ledger_now(ledger, channel),
                                             channel->label, empty ? 0 : GL_BACKLOG_UNKNOWN, false};
    }
    cursor = 0;
    for (const struct gl_record *record; (record = gl_table_next(&ledger->records, &cursor));)
        survey->has_eventfd_records |= gl_source_kind(record->key.second) == GL_HELD_EVENTFD;
    survey->has_records = ledger->records.count > 0 || gl_rings_exist();
}

static void ask_with_program_descriptors(void *argument)
{
    struct survey_run *run = argument;
    struct gl_survey *survey = &run->survey;
    if (survey->thorough) {
        gl_unreported_before_listing();
        gl_open_files_list(&survey->files, survey->has_records);
        gl_unreported_watch_streams(&survey->files);
    }
    gl_survey_ask(survey);
    if (!run->in_pause)
        run->has_closed_rings = gl_rings_survey(survey);
    run->needs_proc = gl_survey_plan_listings(survey);
    run->needs_proc |= survey->reads_messages && gl_survey_read_sockets(survey);
    if (run->needs_proc) /* /proc/self has no descriptors once the main thread has exited */
        survey->program_thread = gl_proc_thread_directory();
    const struct gl_question *questions = survey->questions.items;
    for (size_t i = 0; i < survey->questions.count; i++)
        run->needs_proc |= questions[i].needs_proc;
}

static void ask_with_private_descriptors(void *argument)
{
    struct survey_run *run = argument;
    gl_survey_ask_proc(&run->survey);
    gl_survey_read_listings(&run->survey);
    gl_survey_read_pipes(&run->survey);
    if (run->has_closed_rings)
        gl_rings_find_closed();
}

static uint64_t in_transit(gl_source source)
{
    enum gl_held_kind kind = gl_source_kind(source);
    bool copies_late = kind == GL_HELD_SIGNAL || kind == GL_HELD_POSIX_QUEUE ||
                       kind == GL_HELD_SYSV_QUEUE || kind == GL_HELD_NOTIFICATION;
    return copies_late ? IN_TRANSIT : 0;
}

/* A splice may have moved its messages into a pipe, which only a thorough survey looks into. */
static bool may_have_moved(const struct gl_ledger *ledger, gl_source source)
{
    enum gl_held_kind kind = gl_source_kind(source);
    return ledger->splices &&
           (kind == GL_HELD_PIPE || kind == GL_HELD_SOCKET || kind == GL_HELD_RECEIVED);
}

static void take_answers(const struct gl_survey *survey)
{
    struct gl_ledger *ledger = gl_held_acquire();
    const struct gl_question *questions = survey->questions.items;
    for (size_t i = 0; i < survey->questions.count; i++)
        if (survey->thorough || !may_have_moved(ledger, questions[i].source))
            gl_ledger_settle(ledger, questions[i].source, questions[i].asked, questions[i].backlog,
                             in_transit(questions[i].source));
    gl_aio_refresh(ledger);
    GL_CHECK("held.later", gl_max(survey->listed.epoll, survey->listed.eventfd) <= survey->began);
    gl_ledger_sweep(ledger, survey->listed);
    gl_held_release();
}

/* Returns the survey's cost. */
static size_t run_survey(struct survey_run *run)
{
    struct gl_survey *survey = &run->survey;
    GL_CHECK("survey.alone", !surveys.running);
    surveys.running = true;
    struct gl_ledger *ledger = gl_held_acquire();
    if (survey->releases) {
        gl_ledger_sweep(ledger, (struct gl_listed){0}); /* deleted timers become signals */
        put_questions(survey, ledger);
    }
    survey->began = ledger->clock;
    survey->reads_messages = surveys.effort != GL_HELD_POLL_ONLY;
    survey->avoids_pipes =
        !survey->reads_messages || (surveys.effort != GL_HELD_EXACT && ledger->splices);
    gl_held_release();

    surveys.failed =
        surveys.failed || !gl_with_program_descriptors(ask_with_program_descriptors, run);
    if (!surveys.failed && (run->needs_proc || run->has_closed_rings))
        gl_with_private_descriptors(ask_with_private_descriptors, run);
    /* Outside a pause the descriptor may just have been closed. */
    surveys.failed |= survey->missed_watched && run->in_pause;
    gl_unreported_review(&survey->files);
    if (survey->releases && !surveys.failed)
        take_answers(survey);

    gl_vector_free(&survey->questions, sizeof(struct gl_question));
    gl_vector_free(&survey->own_pipes, sizeof(struct gl_open_file));
    gl_table_free(&survey->files.entries);
    surveys.running = false;
    return survey->cost + survey->files.cost;
}

static const char *objection(bool exact)
{
    const struct gl_ledger *ledger = gl_held_acquire();
    const char *reason = exact && ledger->lost ? lost : gl_rings_objection();
    if (gl_rings_exist())
        gl_asynchronous_io = true;
    gl_held_release();
    return exact && surveys.failed ? "the program's descriptors cannot be examined" : reason;
}

static bool is_exact(void)
{
    return surveys.effort == GL_HELD_EXACT;
}

/* ---- A cycle ---- */

static bool is_rested(size_t heap_bytes)
{
    size_t growth = gl_max(surveys.least_heap_bytes / 2, surveys.cost * GROWTH_PER_COST);
    return gl_now_ns() >= surveys.rest_until_ns || heap_bytes > surveys.least_heap_bytes + growth;
}

const char *gl_held_refresh(size_t heap_bytes, enum gl_held_effort effort)
{
    if (effort > surveys.effort) /* the last survey may have left something out */
        surveys.rest_until_ns = 0;
    surveys.effort = effort;
    surveys.failed = false;
    gl_unreported_watch_candidates();
    surveys.thorough = is_rested(heap_bytes) || gl_unreported_has_new_stream();
    struct survey_run run = {.survey = {.releases = true, .thorough = surveys.thorough}};
    size_t cost = run_survey(&run);
    if (surveys.thorough)
        surveys.cost = cost;
    if (surveys.thorough || heap_bytes < surveys.least_heap_bytes)
        surveys.least_heap_bytes = heap_bytes;
    if (cost > FREE_COST)
        surveys.rest_until_ns = gl_now_ns() + cost * REST_PER_COST;
    return objection(is_exact());
}

void gl_held_read_watched(bool stopped)
{
    if (!is_exact())
        return;
    /* A stream that was opened during marking needs a new list of files, if possible outside
     * the pause. */
    struct survey_run run = {.survey.thorough = gl_unreported_has_new_stream(),
                             .in_pause = stopped};
    if (run.survey.thorough || (stopped && gl_unreported_list_watched(&run.survey.files)))
        run_survey(&run);
}

void gl_held_harvest_pinned(gl_range_visitor *visit, void *context)
{
    if (!gl_asynchronous_io)
        return;
    gl_pins_harvest(gl_held_acquire(), visit, context);
    gl_held_release();
}

const char *gl_held_visit(gl_held_visitor *visit, void *context, bool stopped, bool only_new)
{
    if (!only_new)
        gl_held_read_watched(stopped);
    struct gl_ledger *ledger = gl_held_acquire();
    gl_ledger_visit(ledger, visit, context, only_new);
    if (!stopped)
        gl_ledger_restart_journal(ledger);
    gl_held_release();
    return objection(is_exact());
}

const char *gl_held_visit_buffers(gl_held_visitor *visit, void *context)
{
    gl_ledger_visit(gl_held_acquire(), visit, context, false);
    gl_held_release();
    return objection(true);
}

const char *gl_held_confirm(gl_held_doomed *doomed, void *context)
{
    struct survey_run run = {
        .survey = {.thorough = surveys.thorough, .doomed = doomed, .doomed_context = context}};
    if (surveys.thorough || gl_asynchronous_io)
        run_survey(&run);
    if (run.survey.found_doomed && is_exact())
        return "a pointer reached the kernel unseen during marking";
    return objection(is_exact());
}

const char *gl_held_check_mapping(uintptr_t start, uint64_t inode, const char *name)
{
    const char *reason = NULL;
    gl_held_acquire();
    if (strstr(name, "anon_inode:[io_uring]") == name)
        reason = gl_rings_objection_to(inode);
    else if (strstr(name, "/[aio]") == name && !gl_aio_is_known(start))
        reason = "native AIO is driven by inline system calls, so its requests cannot be seen";
    gl_held_release();
    if (reason)
        gl_asynchronous_io = true;
    return reason;
}

void gl_held_lock(void)
{
    gl_held_acquire();
}

void gl_held_after_bare_fork(void)
{
    if (gl_held_is_locked()) { /* its tables may be half changed */
        gl_held_discard_ledger();
        gl_unreported_forget();
    }
}

void gl_held_unlock(bool in_child)
{
    if (in_child) {
        gl_aio_forget(gl_held_locked_ledger());
        gl_rings_after_fork();
        gl_timers_forget();
        gl_unreported_after_fork();
        gl_libc_submissions_forget();
        surveys.running = false;
        surveys.rest_until_ns = 0;
    }
    gl_held_release();
}
