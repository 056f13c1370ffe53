#include "preload/reporting/replies.h"

#include "preload/reporting/analysis.h"
#include "preload/reporting/swept.h"
#include "preload/stacks/module_records.h"
#include "preload/stacks/recorder.h"
#include "preload/stacks/sampler.h"
#include "preload/stacks/state.h"
#include "scan/os/log.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/mman.h>

struct job {
    enum gl_command command;
    bool at_exit;
    int signal;
    struct gl_reply reply;
    struct gl_amount total;
};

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
    struct gl_writer *writer = gl_writer_open(job->reply.fd, &gl_hunt.stacks);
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
        .uptime_ns = gl_clock_ns(CLOCK_MONOTONIC) - gl_hunt.start_ns,
        .sample_bytes = gl_options.stacks == GL_STACKS_SAMPLED ? GL_SAMPLE_BYTES : 0,
    };
    const char *name = gl_program_name();
    gl_writer_record(writer, GL_RECORD_PROCESS, &process, sizeof process, name, strlen(name));
    if (job->command == GL_COMMAND_STATS || job->command == GL_COMMAND_COLLECT)
        return writer;
    if (gl_options.stacks != GL_STACKS_OFF && !gl_hunt.unwinding)
        warn(writer, "No stacks were recorded, since libunwind could not be loaded.");
    else if (gl_hunt.unwinding && gl_stacks_crowded(&gl_hunt.stacks))
        warn(writer, "The table of stacks filled up: later stacks are shortened or missing.");
    return writer;
}

static void finish(struct job *job, struct gl_writer *writer, bool complete)
{
    if (!gl_writer_close(writer) || !complete)
        fail(job, GL_ERROR_FAILED, "out of memory, or over the limit on file size");
}

static bool read_groups(int fd, size_t count, struct gl_groups *groups)
{
    struct gl_group batch[64];
    for (size_t done = 0; done < count;) {
        size_t part = gl_min(count - done, GL_COUNT(batch));
        size_t offset = sizeof(struct gl_findings) + done * sizeof *batch;
        if (gl_sys(SYS_pread64, fd, batch, part * sizeof *batch, offset) !=
            (long)(part * sizeof *batch))
            return false;
        for (size_t i = 0; i < part; i++)
            gl_groups_add(groups, &batch[i]);
        done += part;
    }
    return !groups->failed;
}

/* At a first look everything has grown, so the second names even a slow source. */
static void focus_on_growth(const struct gl_groups *sites)
{
    for (size_t i = 0; i < sites->list.count; i++) {
        const struct gl_group *site = gl_groups_at(sites, i);
        const struct gl_group *before = gl_groups_find(&heap_baseline.groups, site->key);
        bool uncertain = site->key.stack == GL_NO_STACK || site->flags & GL_FIGURE_ESTIMATED;
        if (uncertain && site->amount.blocks > (before ? before->amount.blocks : 0))
            gl_focus_glance(&gl_hunt.focus, site->key.slot_size);
    }
}

/* Makes the report the next one's baseline, and samples more of what it could not explain. */
static bool learn_from(struct job *job, int findings_fd, struct gl_baseline *baseline)
{
    struct gl_findings findings;
    struct gl_groups groups = {0};
    if (gl_sys(SYS_pread64, findings_fd, &findings, sizeof findings, 0) != sizeof findings ||
        !read_groups(findings_fd, findings.group_count, &groups)) {
        gl_groups_free(&groups);
        return false;
    }
    job->total = findings.leaked;
    if (gl_options.stacks == GL_STACKS_SAMPLED) {
        if (job->command == GL_COMMAND_HEAP)
            focus_on_growth(&groups);
        else
            gl_focus_review(&gl_hunt.focus, &findings.census, true);
        gl_sampler_refocus();
    }
    gl_groups_free(&baseline->groups);
    *baseline = (struct gl_baseline){groups, gl_clock_ns(CLOCK_MONOTONIC)};
    return true;
}

static void make_survey(void *context)
{
    struct job *job = context;
    bool of_heap = job->command == GL_COMMAND_HEAP;
    struct gl_baseline *baseline = of_heap ? &heap_baseline : &leak_baseline;
    struct gl_heap_survey survey = {.of_heap = of_heap,
                                    .baseline = baseline,
                                    .writer = begin(job),
                                    .with_profile = job->at_exit && gl_hunt.unwinding};
    if (!survey.writer)
        return;
    survey.findings_fd = new_memory_file();
    const char *problem =
        survey.findings_fd < 0 ? "memfd_create failed" : gl_inspect(gl_survey_inspect, &survey);
    if (problem)
        fail(job, GL_ERROR_ABANDONED, problem);
    else if (!learn_from(job, survey.findings_fd, baseline))
        fail(job, GL_ERROR_FAILED, "out of memory");
    gl_writer_discard(survey.writer);
    gl_close(&survey.findings_fd);
}

static void make_profile(struct job *job)
{
    if (!gl_hunt.unwinding) {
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

static void read_last_sweep(void *outcome)
{
    *(struct gl_raw_collected *)outcome = gl_ledger_last_sweep();
}

static void make_collection(struct job *job)
{
    struct gl_raw_collected outcome;
    struct gl_totals before = gl_stats_totals();
    uint64_t start_ns = gl_clock_ns(CLOCK_MONOTONIC);
    const char *problem = gl_collect_now();
    uint64_t duration_ns = gl_clock_ns(CLOCK_MONOTONIC) - start_ns;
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

struct gl_reply gl_reports_answer(enum gl_command command)
{
    struct job job = {.command = command, .reply.fd = -1};
    const char *problem = NULL;
    if (command == GL_COMMAND_STATS)
        make_stats(&job);
    else if (command == GL_COMMAND_COLLECT)
        make_collection(&job);
    else if (command == GL_COMMAND_ALLOCS)
        make_profile(&job);
    else if ((problem = gl_between_cycles(make_survey, &job)))
        fail(&job, GL_ERROR_ABANDONED, problem);
    return job.reply;
}

static void survey_for_total(void *context)
{
    struct job *job = context;
    make_survey(job);
    gl_close(&job->reply.fd);
}

const char *gl_reports_count_leaks(struct gl_amount *leaked)
{
    struct job job = {.command = GL_COMMAND_LEAKS, .reply.fd = -1};
    const char *problem = gl_between_cycles(survey_for_total, &job);
    *leaked = job.total;
    return problem ? problem : job.reply.reason;
}

static bool write_reply(int file, struct gl_reply reply)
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

static void save_dump(struct gl_reply reply)
{
    static char path[PATH_MAX]; /* the dump is written once, maybe from a tiny stack */
    int file = -1;
    if (gl_output_path(gl_options.dump, path, sizeof path))
        file =
            (int)gl_sys(SYS_openat, AT_FDCWD, path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    if (file < 0 || !write_reply(file, reply))
        gl_log("cannot write the dump file %s", path);
    gl_close(&file);
}

static void make_dump(void *context)
{
    struct job *job = context;
    make_survey(job);
    save_dump(job->reply);
    gl_close(&job->reply.fd);
}

void gl_hunt_on_exit(int signal)
{
    if (!gl_options.dump[0] || gl_collector_retired())
        return;
    struct job job = {
        .command = GL_COMMAND_LEAKS, .at_exit = true, .signal = signal, .reply.fd = -1};
    const char *problem = gl_between_cycles(make_dump, &job);
    if (problem)
        save_dump((struct gl_reply){-1, GL_ERROR_ABANDONED, problem});
}

/* The parent's collector may have been halfway through a change, so the tables are not freed. */
void gl_reports_after_fork(void)
{
    leak_baseline = heap_baseline = (struct gl_baseline){0};
}
