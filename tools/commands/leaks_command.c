/* leaks_command.c - gleaner leaks, heap and allocs: reports by stack, on a running process or on a
 * program as it exits. */
#include "tools/commands/presenter.h"
#include "tools/control/client.h"
#include "tools/formats/read.h"
#include "tools/formats/write.h"
#include "tools/io/terminal.h"
#include "tools/launch/launch.h"
#include "tools/launch/scratch.h"
#include "tools/outside/outside.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define EXACT_DEFAULTS "mode=report:stacks=all:growth=off:period=off"

enum { DUMP_TRIES = 100, DUMP_GAP_US = 100000 };

struct job {
    struct arguments arguments;
    struct presenter presenter;
    enum report_kind kind;
    int exit_code;   /* from --exitcode, or -1 */
    int leak_status; /* what the first process with leaks asks for, or 0 */
    bool failed;
};

static bool present_stream(struct job *job, struct bytes stream, bool descendant,
                           struct problem *problem)
{
    progress("reading symbols");
    struct report *report = read_raw(stream, job->kind, job->presenter.symbols, problem);
    if (report == NULL)
        return false;
    present(&job->presenter, report, descendant);
    int asked = job->exit_code >= 0 ? job->exit_code : report->lsan.raw.exit_code;
    if (report->kind == REPORT_LEAKS && report->total.amount.blocks > 0 && job->leak_status == 0)
        job->leak_status = asked >= 0 ? asked & UINT8_MAX : EXIT_LEAKS;
    report_free(report);
    return true;
}

static void report_on_process(struct job *job)
{
    static const enum gl_command commands[REPORT_KINDS] = {GL_COMMAND_LEAKS, GL_COMMAND_HEAP,
                                                           GL_COMMAND_ALLOCS};
    const char *core = arguments_flag(&job->arguments, "core");
    pid_t pid = core == NULL ? arguments_pid(&job->arguments) : 0;
    if (*job->arguments.options != '\0')
        usage_error(&job->arguments, "the options of a running process cannot be changed");
    presenter_start(&job->presenter, &job->arguments, job->kind, pid);
    progress("waiting for process %d", pid);
    struct bytes reply;
    struct problem problem;
    struct outside_request request = {commands[job->kind], pid, core,
                                      arguments_flag(&job->arguments, "root"),
                                      arguments_flag(&job->arguments, "contents") != NULL};
    bool outside = job->kind != REPORT_ALLOCS && (core != NULL || control_lacks_library(pid));
    if (!(outside ? outside_inspect(&request, &reply, &problem)
                  : control_request(pid, commands[job->kind], &reply, &problem)))
        fail(EXIT_ERROR, "%s", problem.text);
    if (!present_stream(job, reply, false, &problem))
        fail(EXIT_ERROR, "process %d: %s", pid, problem.text);
    free(reply.data);
}

/* A descendant that outlived the started process may be writing its file just now. */
static bool read_dump(const struct scratch_file *file, struct bytes *stream,
                      struct problem *problem)
{
    for (int tries = 1;; tries++, usleep(DUMP_GAP_US)) {
        bool final = tries == DUMP_TRIES || !control_is_running(file->pid);
        if (!input_read_file(file->path, STREAM_LIMIT_MIB, stream, problem))
            return false;
        if (final || records_check(*stream, problem) != STREAM_CUT)
            return true;
        free(stream->data);
    }
}

static void explain_missing(const struct outcome *outcome)
{
    if (outcome->signal != 0)
        notice("no report from process %d: it was ended by signal %d (%s)", outcome->pid,
               outcome->signal, strsignal(outcome->signal));
    else
        notice("no report from process %d: it may have changed its root directory, or become a "
               "program that does not load gleaner",
               outcome->pid);
}

static struct outcome report_on_program(struct job *job)
{
    presenter_start(&job->presenter, &job->arguments, job->kind, 0);
    struct launch launch = {.program = job->arguments.program,
                            .defaults = EXACT_DEFAULTS,
                            .flags = job->arguments.options};
    const char *directory = NULL;
    struct outcome outcome = launch_capturing(launch, "dump", &directory);

    struct scratch_file *files = NULL;
    size_t count = scratch_list(directory, "dump", outcome.pid, &files);
    if (count == 0 || files[0].pid != outcome.pid) {
        explain_missing(&outcome);
        job->failed = true;
    }
    for (size_t i = 0; i < count; i++) {
        struct bytes stream;
        struct problem problem;
        if (!read_dump(&files[i], &stream, &problem) ||
            !present_stream(job, stream, files[i].pid != outcome.pid, &problem)) {
            notice("no report from process %d: %s", files[i].pid, problem.text);
            job->failed = true;
        }
        free(stream.data);
    }
    scratch_list_free(files, count);
    return outcome;
}

static int run_command(enum report_kind kind, int argc, char **argv)
{
    struct job job = {.kind = kind};
    arguments_parse(&job.arguments, argc, argv);
    job.exit_code = (int)arguments_number(&job.arguments, "exitcode", UINT8_MAX, -1);
    if (kind != REPORT_HEAP && job.arguments.program == NULL && job.arguments.operand_count == 0 &&
        arguments_flag(&job.arguments, "core") == NULL)
        usage_error(&job.arguments, "expected a process id, or -- and a command");
    struct outcome outcome = {0};
    if (job.arguments.program != NULL)
        outcome = report_on_program(&job);
    else
        report_on_process(&job);
    presenter_end(&job.presenter);

    if (job.leak_status != 0)
        return job.leak_status;
    if (job.failed && outcome.status == 0)
        return EXIT_ERROR;
    launch_exit_like(&outcome);
}

static int command_leaks(int argc, char **argv)
{
    return run_command(REPORT_LEAKS, argc, argv);
}

static int command_heap(int argc, char **argv)
{
    return run_command(REPORT_HEAP, argc, argv);
}

static int command_allocs(int argc, char **argv)
{
    return run_command(REPORT_ALLOCS, argc, argv);
}

#define FLAG_BY_GROWTH                                                         \
    {                                                                          \
        "by", "KEY", "rank and weigh by bytes (the default), blocks or growth" \
    }

#define FLAGS_OUTSIDE                                                                    \
    {"core", "FILE", "read the heap in this core file"},                                 \
        {"root", "DIR", "look for a core's binaries under DIR"},                         \
    {                                                                                    \
        "contents", NULL, "show bytes of blocks that have no stack, which may be secret" \
    }

static const struct flag leaks_flags[] = {
    FLAGS_OUTSIDE,
    {"exitcode", "N", "exit with N instead of 23 if there are leaks; 0 keeps CMD's status"},
    FLAG_SUPPRESSIONS,
    FLAG_IGNORE_LSAN,
    FLAG_BY_GROWTH,
    FLAG_TOP,
    FLAG_UNFOLD,
    FLAG_DEBUG_DIR,
    {0},
};

COMMAND(leaks, .rank = 30, .usage = "[FLAG]... -- CMD [ARG]...\n[FLAG]... PID",
        .summary = "list unreachable blocks by the stack that allocated them",
        .description =
            "With CMD, records every allocation and reports on each process of the tree as it "
            "exits. Unless overridden it sets " EXACT_DEFAULTS ".\n"
            "With PID, reports on a running process, with the change since its previous report.\n"
            "Exits 23 if there are leaks, and otherwise as CMD did; 1 if a report is missing.",
        .list_formats = leak_format_names, .flags = leaks_flags, .starts_program = true,
        .run = command_leaks);

static const struct flag heap_flags[] = {FLAGS_OUTSIDE, FLAG_BY_GROWTH, FLAG_TOP,
                                         FLAG_UNFOLD,   FLAG_DEBUG_DIR, {0}};

COMMAND(heap, .rank = 40, .usage = "[FLAG]... PID",
        .summary = "list reachable memory by stack, its growth, and what holds it",
        .description = "Reports on a running process: the reachable blocks from each stack, their "
                       "growth since the last look, and a shortest path to them from a root.",
        .list_formats = report_format_names, .flags = heap_flags, .run = command_heap);

static const struct flag allocs_flags[] = {
    {"by", "KEY", "rank and weigh by bytes (the default), blocks or young"},
    FLAG_TOP,
    FLAG_UNFOLD,
    FLAG_DEBUG_DIR,
    {0},
};

COMMAND(
    allocs, .rank = 45, .usage = "[FLAG]... -- CMD [ARG]...\n[FLAG]... PID",
    .summary = "list what was allocated, and what died young, by stack",
    .description =
        "Shows what makes the garbage: the bytes and blocks that each stack has allocated since "
        "the process started, and how many were freed soon after. Those are the ones to pool "
        "or to move to the stack.\n"
        "With CMD, unless overridden, it sets " EXACT_DEFAULTS ". A running process must have "
        "been started with stacks=sampled or stacks=all.",
    .list_formats = report_format_names, .flags = allocs_flags, .starts_program = true,
    .run = command_allocs);
