#include "preload/reporting/replies.h"

#include "preload/host/host.h"
#include "preload/host/names.h"
#include "preload/reporting/history.h"
#include "preload/reporting/lsan_settings.h"
#include "preload/reporting/root_names.h"
#include "preload/stacks/module_records.h"
#include "preload/stacks/sampler.h"
#include "preload/stacks/stack_table.h"
#include "scan/report/analysis.h"
#include "scan/runtime/requests.h"

#include <sys/mman.h>

struct job {
    enum gl_command command;
    bool at_exit;
    int signal;
    struct gl_reply reply;
    struct gl_amount total;
};

static uint64_t start_ns; /* of this process */

/* Only the collector's thread uses them. */
static struct gl_baseline leak_baseline, heap_baseline;

static int new_memory_file(void)
{
    return (int)gl_sys(SYS_memfd_create, "gleaner", MFD_CLOEXEC);
}

static void fail(struct job *job, enum gl_error_code error, const char *reason)
{
    gl_close(&job->reply.fd);
    job->reply = (struct gl_reply){-1, error, reason};
}

static void warn(struct gl_writer *writer, const char *sentence)
{
    gl_writer_record(writer, GL_RECORD_WARNING, NULL, 0, sentence, strlen(sentence));
}

/* Starts the stream in job->reply, or leaves an error there and returns NULL. */
static struct gl_writer *begin(struct job *job)
{
    job->reply = (struct gl_reply){.fd = new_memory_file()};
    if (job->reply.fd < 0) {
        fail(job, GL_ERROR_FAILED, "memfd_create failed");
        return NULL;
    }
    struct gl_writer *writer = gl_writer_open(job->reply.fd, gl_stack_table());
    if (!writer) {
        fail(job, GL_ERROR_FAILED, "out of memory");
        return NULL;
    }
    struct gl_raw_process process = {
        .pid = (uint32_t)gl_sys(SYS_getpid),
        .parent_pid = (uint32_t)gl_sys(SYS_getppid),
        .mode = (uint8_t)gl_options.mode,
        .stacks = (uint8_t)gl_options.stacks,
        .at_exit = job->at_exit,
        .signal = (uint8_t)job->signal,
        .unix_time_ns = gl_clock_ns(CLOCK_REALTIME),
        .uptime_ns = gl_clock_ns(CLOCK_MONOTONIC) - start_ns,
        .sample_bytes = gl_options.stacks == GL_STACKS_SAMPLED ? GL_SAMPLE_BYTES : 0,
    };
    const char *name = gl_program_name();
    gl_writer_record(writer, GL_RECORD_PROCESS, &process, sizeof process, name, strlen(name));
    if (job->command == GL_COMMAND_STATS || job->command == GL_COMMAND_COLLECT ||
        job->command == GL_COMMAND_EVENTS)
        return writer;
    if (job->command == GL_COMMAND_LEAKS)
        gl_lsan_write(writer, job->at_exit);
    if (gl_options.stacks != GL_STACKS_OFF && !gl_stack_table_is_open())
        warn(writer, "No stacks were recorded, since libunwind could not be loaded.");
    else if (gl_stack_table_is_open() && gl_stacks_crowded(gl_stack_table()))
        warn(writer, "The table of stacks filled up: later stacks are shortened or missing.");
    return writer;
}

static void finish(struct job *job, struct gl_writer *writer, bool complete)
{
    if (!gl_writer_close(writer) || !complete)
        fail(job, GL_ERROR_FAILED, "out of memory, or over the limit on file size");
}

/* ---- Leaks and the live heap ---- */

struct inspection {
    const struct job *job;
    struct gl_writer *writer; /* the clone goes on with this stream, and ends it */
    int outcome_fd;
};

static struct gl_baseline *baseline_of(const struct job *job)
{
    return job->command == GL_COMMAND_HEAP ? &heap_baseline : &leak_baseline;
}

/* A gl_inspector. */
static bool analyse_in_clone(struct gl_heap *heap, struct gl_inspection *roots, void *context)
{
    const struct inspection *inspection = context;
    const struct job *job = inspection->job;
    struct gl_writer *writer = inspection->writer;
    struct gl_analysis analysis = {
        .heap = heap,
        .sampled = gl_options.stacks == GL_STACKS_SAMPLED,
        .baseline = baseline_of(job),
        .writer = writer,
        .reclaimed = &gl_history_swept()->reclaimed,
        .uses = gl_history_uses(),
        .roots = gl_visit_named_roots,
        .root_source = roots,
        .write_root = gl_write_root,
    };
    struct gl_outcome outcome;
    bool complete = job->command == GL_COMMAND_HEAP ? gl_analyse_heap(&analysis, &outcome)
                                                    : gl_analyse_leaks(&analysis, &outcome);
    if (!complete || (job->at_exit && gl_stack_table_is_open() && !gl_profile_write(writer)))
        return false;
    gl_modules_write(writer);
    return gl_writer_close(writer) && gl_outcome_save(&outcome, inspection->outcome_fd);
}

/* Makes the report the next one's baseline, and samples more of what it could not explain. */
static bool learn_from(struct job *job, int outcome_fd)
{
    struct gl_outcome outcome;
    if (!gl_outcome_load(&outcome, outcome_fd))
        return false;
    job->total = outcome.leaked;
    if (gl_options.stacks == GL_STACKS_SAMPLED) {
        if (job->command == GL_COMMAND_HEAP)
            gl_outcome_focus_on_growth(&outcome, &heap_baseline, gl_sampler_focus());
        else
            gl_focus_review(gl_sampler_focus(), &outcome.counts, true);
        gl_sampler_refocus();
    }
    gl_baseline_replace(baseline_of(job), &outcome);
    return true;
}

/* On the collector's thread. */
static void make_analysis(void *context)
{
    struct job *job = context;
    struct inspection inspection = {.job = job, .writer = begin(job)};
    if (!inspection.writer)
        return;
    inspection.outcome_fd = new_memory_file();
    const char *problem = inspection.outcome_fd < 0 ? "memfd_create failed"
                                                    : gl_inspect(analyse_in_clone, &inspection);
    if (problem)
        fail(job, GL_ERROR_ABANDONED, problem);
    else if (!learn_from(job, inspection.outcome_fd))
        fail(job, GL_ERROR_FAILED, "out of memory");
    gl_writer_discard(inspection.writer);
    gl_close(&inspection.outcome_fd);
}

/* ---- The other commands ---- */

static void make_profile(struct job *job)
{
    if (!gl_stack_table_is_open()) {
        fail(job, GL_ERROR_NO_STACKS, "no allocation stacks are being recorded");
        return;
    }
    struct gl_writer *writer = begin(job);
    if (!writer)
        return;
    bool complete = gl_profile_write(writer);
    gl_modules_write(writer);
    finish(job, writer, complete);
}

static void make_stats(struct job *job)
{
    struct gl_writer *writer = begin(job);
    if (!writer)
        return;
    char json[GL_STATS_JSON_MAX];
    struct gl_gauges gauges = gl_gauges();
    size_t length = gl_stats_json(&gauges, gl_program_name(), json, sizeof json);
    gl_writer_record(writer, GL_RECORD_STATS, NULL, 0, json, length);
    finish(job, writer, true);
}

/* The document outgrows a record, so it goes through a file and out in pieces. */
static void make_events(struct job *job)
{
    struct gl_writer *writer = begin(job);
    if (!writer)
        return;
    struct gl_gauges gauges = gl_gauges();
    int file = new_memory_file();
    bool written = file >= 0 && gl_stats_write_events(&gauges, gl_program_name(), file);
    char piece[GL_STATS_JSON_MAX];
    long size = -1;
    for (long done = 0;
         written && (size = gl_sys(SYS_pread64, file, piece, sizeof piece, done)) > 0; done += size)
        gl_writer_record(writer, GL_RECORD_STATS, NULL, 0, piece, (size_t)size);
    gl_close(&file);
    finish(job, writer, size == 0);
}

static void read_last_sweep(void *outcome)
{
    *(struct gl_raw_collected *)outcome = gl_history_swept()->last;
}

static void make_collection(struct job *job)
{
    struct gl_raw_collected outcome;
    struct gl_totals before = gl_stats_totals();
    uint64_t asked_ns = gl_clock_ns(CLOCK_MONOTONIC);
    const char *problem = gl_collect_now();
    uint64_t duration_ns = gl_clock_ns(CLOCK_MONOTONIC) - asked_ns;
    if (problem || (problem = gl_between_cycles(read_last_sweep, &outcome))) {
        fail(job, GL_ERROR_ABANDONED, problem);
        return;
    }
    struct gl_totals after = gl_stats_totals();
    struct gl_gauges gauges = gl_gauges();
    outcome.duration_ns = duration_ns;
    outcome.live_bytes = after.live_bytes;
    outcome.parked_bytes = gauges.parked_bytes;
    outcome.evicted_bytes = gauges.evicted_bytes;
    if (gl_options.mode == GL_MODE_PARK) /* memory goes back after the sweep */
        outcome.reclaimed = (struct gl_amount){after.reclaimed_bytes - before.reclaimed_bytes,
                                               after.reclaimed_blocks - before.reclaimed_blocks};
    struct gl_writer *writer = begin(job);
    if (!writer)
        return;
    gl_writer_record(writer, GL_RECORD_COLLECTED, &outcome, sizeof outcome, NULL, 0);
    if (gauges.store_fault)
        warn(writer, gauges.store_fault);
    finish(job, writer, true);
}

/* ---- Entry points ---- */

struct gl_reply gl_reply_to(enum gl_command command)
{
    struct job job = {.command = command, .reply.fd = -1};
    const char *problem = NULL;
    if (command == GL_COMMAND_STATS)
        make_stats(&job);
    else if (command == GL_COMMAND_EVENTS)
        make_events(&job);
    else if (command == GL_COMMAND_COLLECT)
        make_collection(&job);
    else if (command == GL_COMMAND_ALLOCS)
        make_profile(&job);
    else if ((problem = gl_between_cycles(make_analysis, &job)))
        fail(&job, GL_ERROR_ABANDONED, problem);
    return job.reply;
}

static void analyse_for_total(void *context)
{
    struct job *job = context;
    make_analysis(job);
    gl_close(&job->reply.fd);
}

const char *gl_count_leaks(struct gl_amount *leaked)
{
    struct job job = {.command = GL_COMMAND_LEAKS, .reply.fd = -1};
    const char *problem = gl_between_cycles(analyse_for_total, &job);
    *leaked = job.total;
    return problem ? problem : job.reply.reason;
}

struct gl_reply gl_reply_at_exit(int signal)
{
    struct job job = {
        .command = GL_COMMAND_LEAKS, .at_exit = true, .signal = signal, .reply.fd = -1};
    make_analysis(&job);
    return job.reply;
}

void gl_replies_start(void)
{
    start_ns = gl_now_ns();
    if (gl_options.control)
        gl_root_names_start();
    if (gl_options.control || gl_options.dump[0])
        gl_lsan_start();
}

/* The parent's collector may have been halfway through a change, so the tables are not freed. */
void gl_replies_after_fork(void)
{
    start_ns = gl_now_ns();
    leak_baseline = heap_baseline = (struct gl_baseline){0};
}
