#include "preload/reporting/replies.h"

#include "preload/host/host.h"
#include "preload/host/lineage.h"
#include "preload/host/names.h"
#include "preload/reporting/account.h"
#include "preload/reporting/baselines.h"
#include "preload/reporting/blind_spots.h"
#include "preload/reporting/consultation.h"
#include "preload/reporting/history.h"
#include "preload/reporting/lsan_settings.h"
#include "preload/reporting/root_names.h"
#include "preload/resources/descriptors.h"
#include "preload/resources/ended_threads.h"
#include "preload/resources/mappings.h"
#include "preload/stacks/module_records.h"
#include "preload/stacks/sampler.h"
#include "preload/stacks/stack_table.h"
#include "scan/os/proc.h"
#include "scan/os/safe_read.h"
#include "scan/report/analysis.h"
#include "scan/runtime/requests.h"

#include <errno.h>
#include <limits.h>
#include <link.h>
#include <sys/mman.h>

struct job {
    enum gl_command command;
    bool analyses[GL_BASELINE_KINDS];
    uint64_t viewer;
    enum gl_cause cause;
    bool at_exit;
    int signal;
    struct gl_reply reply;
    struct gl_amount total;
};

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
        .uptime_ns = gl_clock_ns(CLOCK_MONOTONIC) - gl_lineage.start_ns,
        .cause = (uint8_t)job->cause,
        .forks = gl_lineage.forks & GL_FORKS_MASK,
        .unseen = gl_saw_no_allocation(),
        .id = gl_lineage.id,
        .forked_from = gl_lineage.forked_from,
        .origin = gl_lineage.origin,
        .sample_bytes = gl_options.stacks == GL_STACKS_SAMPLED ? GL_SAMPLE_BYTES : 0,
    };
    const char *name = gl_program_name();
    gl_writer_record(writer, GL_RECORD_PROCESS, &process, sizeof process, name, strlen(name));
    if (job->command == GL_COMMAND_STATS || job->command == GL_COMMAND_COLLECT ||
        job->command == GL_COMMAND_EVENTS)
        return writer;
    char command[GL_KIB];
    long size = gl_read_file(gl_proc_thread_path("cmdline").text, command, sizeof command);
    if (size > 0)
        gl_writer_record(writer, GL_RECORD_COMMAND, NULL, 0, command, (size_t)size);
    if (job->analyses[GL_BASELINE_LEAKS])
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
    int outcome_fds[GL_BASELINE_KINDS];
    struct gl_raw_account account;
    bool has_account;
};

/* Comes before an analysis overwrites the marks. */
static bool write_beyond_blocks(struct inspection *inspection)
{
    struct gl_writer *writer = inspection->writer;
    gl_blind_spots_write(writer, inspection->has_account ? &inspection->account : NULL);
    if (inspection->has_account && inspection->job->command == GL_COMMAND_HEAP) {
        gl_account_add_blocks(&inspection->account);
        gl_writer_record(writer, GL_RECORD_ACCOUNT, &inspection->account,
                         sizeof inspection->account, NULL, 0);
    }
    return gl_lost_mappings_write(writer) && gl_ended_threads_write(writer);
}

/* A thread may have been changing the loader's list when the clone was made. */
static void add_modules(struct gl_shapes *shapes)
{
    enum { MOST_MODULES = 1 << 16 };
    const struct link_map *map = _r_debug.r_map;
    struct link_map copy;
    for (size_t i = 0; map && i < MOST_MODULES && gl_safe_read(&copy, (uintptr_t)map, sizeof copy);
         i++, map = copy.l_next) {
        const struct gl_module *module = gl_module_in_clone((uintptr_t)copy.l_ld);
        if (module && !(module->raw.flags & GL_MODULE_GLEANER))
            gl_shapes_add_module(shapes, (struct gl_range){module->raw.start, module->raw.end});
    }
}

/* A gl_inspector. */
static bool analyse_in_clone(struct gl_heap *heap, struct gl_inspection *roots, void *context)
{
    struct inspection *inspection = context;
    const struct job *job = inspection->job;
    struct gl_writer *writer = inspection->writer;
    struct gl_analysis analysis = {
        .heap = heap,
        .add_modules = gl_options.stacks == GL_STACKS_OFF ? add_modules : NULL,
        .sampled = gl_options.stacks == GL_STACKS_SAMPLED,
        .writer = writer,
        .reclaimed = &gl_history_swept()->reclaimed,
        .uses = gl_history_uses(),
        .roots = gl_visit_named_roots,
        .root_source = roots,
        .write_root = gl_write_root,
    };
    bool complete = write_beyond_blocks(inspection);
    /* The leaks come first, since they leave the marks of the reachable blocks alone. */
    for (enum gl_baseline_kind kind = 0; complete && kind < GL_BASELINE_KINDS; kind++) {
        struct gl_outcome outcome;
        analysis.baseline = gl_baseline_for(job->viewer, kind);
        complete =
            !job->analyses[kind] ||
            ((kind == GL_BASELINE_HEAP ? gl_analyse_heap : gl_analyse_leaks)(&analysis, &outcome) &&
             gl_outcome_save(&outcome, inspection->outcome_fds[kind]));
    }
    if (!complete || (job->at_exit && gl_stack_table_is_open() && !gl_profile_write(writer)))
        return false;
    gl_modules_write(writer);
    return gl_writer_close(writer);
}

/* Makes the report the viewer's baseline, and samples more of what it could not explain. */
static bool learn_from(struct job *job, enum gl_baseline_kind kind, int outcome_fd)
{
    struct gl_outcome outcome;
    if (!gl_outcome_load(&outcome, outcome_fd))
        return false;
    if (kind == GL_BASELINE_LEAKS)
        job->total = outcome.leaked;
    if (gl_options.stacks == GL_STACKS_SAMPLED) {
        if (kind == GL_BASELINE_HEAP)
            gl_outcome_focus_on_growth(&outcome, gl_baseline_for(job->viewer, kind),
                                       gl_sampler_focus());
        else
            gl_focus_review(gl_sampler_focus(), &outcome.counts, true);
        gl_sampler_refocus();
    }
    gl_baseline_keep(job->viewer, kind, &outcome);
    return true;
}

/* On the collector's thread. */
static void make_analysis(void *context)
{
    struct job *job = context;
    struct inspection inspection = {.job = job, .writer = begin(job)};
    if (!inspection.writer)
        return;
    const char *problem = NULL;
    for (enum gl_baseline_kind kind = 0; kind < GL_BASELINE_KINDS; kind++)
        if ((inspection.outcome_fds[kind] = new_memory_file()) < 0)
            problem = "memfd_create failed";
    inspection.has_account = gl_account_read(&inspection.account);
    gl_descriptors_write(inspection.writer);
    if (problem || (problem = gl_inspect(analyse_in_clone, &inspection)))
        fail(job, GL_ERROR_ABANDONED, problem);
    for (enum gl_baseline_kind kind = 0; kind < GL_BASELINE_KINDS; kind++) {
        if (!problem && job->analyses[kind] && !learn_from(job, kind, inspection.outcome_fds[kind]))
            fail(job, GL_ERROR_FAILED, "out of memory");
        gl_close(&inspection.outcome_fds[kind]);
    }
    gl_writer_discard(inspection.writer);
}

/* A job for the leaks, which `command` may extend to the heap. */
static struct job leak_job(enum gl_command command)
{
    return (struct job){.command = command,
                        .analyses = {true, command == GL_COMMAND_HEAP},
                        .viewer = GL_OWN_VIEWER,
                        .reply.fd = -1};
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

struct gl_reply gl_reply_to(enum gl_command command, uint64_t viewer)
{
    struct job job = {.command = command,
                      .analyses = {command == GL_COMMAND_LEAKS, command == GL_COMMAND_HEAP},
                      .viewer = viewer,
                      .reply.fd = -1};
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
    if (job->reply.fd >= 0 && job->total.blocks > 0 && gl_lsan_may_suppress())
        gl_leaks_after_suppressions(job->reply.fd, &job->total);
    gl_close(&job->reply.fd);
}

const char *gl_count_leaks(struct gl_amount *leaked)
{
    struct job job = leak_job(GL_COMMAND_LEAKS);
    const char *problem = gl_between_cycles(analyse_for_total, &job);
    *leaked = job.total;
    return problem ? problem : job.reply.reason;
}

struct gl_reply gl_reply_at_exit(int signal)
{
    struct job job = leak_job(gl_options.dump_heap ? GL_COMMAND_HEAP : GL_COMMAND_LEAKS);
    job.at_exit = true;
    job.signal = signal;
    make_analysis(&job);
    return job.reply;
}

struct gl_reply gl_reply_to_save(enum gl_cause cause)
{
    struct job job = leak_job(GL_COMMAND_HEAP);
    job.cause = cause;
    make_analysis(&job);
    if (job.reply.fd >= 0)
        return job.reply;
    job.analyses[GL_BASELINE_HEAP] = false; /* its paths take memory for each block */
    make_analysis(&job);
    return job.reply;
}

bool gl_reply_copy(struct gl_reply reply, int file)
{
    if (reply.fd < 0) {
        char refusal[GL_REFUSAL_MAX];
        return gl_write_all(file, refusal, gl_compose_refusal(refusal, reply.error, reply.reason));
    }
    for (off_t offset = 0;;) {
        long sent = gl_sys(SYS_sendfile, file, reply.fd, &offset, INT_MAX);
        if (sent <= 0 && sent != -EINTR)
            return sent == 0;
    }
}

void gl_replies_start(void)
{
    if (gl_options.control || gl_options.dump_heap || gl_options.save[0])
        gl_root_names_start();
    if (gl_options.control || gl_options.dump[0] || gl_options.save[0]) {
        gl_lsan_start();
        gl_blind_spots_start();
    }
}
