/* leaks_command.c - gleaner leaks, heap and allocs: reports by stack, on running processes, on a
 * core, or on those of a command as they exit. */
#include "tools/commands/gathering.h"
#include "tools/commands/launched.h"
#include "tools/control/client.h"
#include "tools/formats/read.h"
#include "tools/formats/write.h"
#include "tools/io/terminal.h"
#include "tools/outside/outside.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define EXACT_DEFAULTS "mode=report:stacks=all:growth=off:period=off"

struct job {
    struct arguments arguments;
    struct presenter presenter;
    struct gathering gathering;
    enum report_kind kind;
};

static void start(struct job *job, pid_t pid)
{
    presenter_start(&job->presenter, &job->arguments, job->kind, pid);
    gathering_start(&job->gathering, &job->presenter, job->kind,
                    arguments_flag(&job->arguments, "tree") != NULL);
}

/* Frees the stream. */
static struct report *read_stream(const struct job *job, struct bytes stream,
                                  struct problem *problem)
{
    progress("reading symbols");
    struct report *report = read_raw(stream, job->kind, job->presenter.symbols, problem);
    free(stream.data);
    return report;
}

/* ---- Running processes, and cores ---- */

/* With a pid of 0, reads the core. The problem names the process or the file. */
static struct report *ask(const struct job *job, pid_t pid, struct problem *problem)
{
    static const enum gl_command commands[REPORT_KINDS] = {GL_COMMAND_LEAKS, GL_COMMAND_HEAP,
                                                           GL_COMMAND_ALLOCS};
    struct outside_request request = {commands[job->kind], pid,
                                      arguments_flag(&job->arguments, "core"),
                                      arguments_flag(&job->arguments, "root"),
                                      arguments_flag(&job->arguments, "contents") != NULL};
    struct bytes reply;
    if (pid == 0 || !control_request(pid, request.command, &reply, problem)) {
        bool outside = pid == 0 || (job->kind != REPORT_ALLOCS && control_is_absent(pid));
        if (!outside || !outside_inspect(&request, &reply, problem))
            return NULL;
    }
    struct report *report = read_stream(job, reply, problem);
    if (report == NULL && pid == 0)
        complain(problem, "%s: %s", request.core, problem->text);
    else if (report == NULL)
        complain(problem, "process %d: %s", pid, problem->text);
    return report;
}

static void report_on_core(struct job *job)
{
    if (job->arguments.operand_count > 0 || job->arguments.program != NULL)
        usage_error(&job->arguments, "--core goes with neither a process id nor a command");
    start(job, 0);
    struct problem problem;
    struct report *report = ask(job, 0, &problem);
    if (report == NULL)
        fail(EXIT_ERROR, "%s", problem.text);
    gathering_take(&job->gathering, report, false);
}

/* A row names the process itself. */
static const char *without_subject(const char *problem, uint64_t pid)
{
    static struct problem reason;
    char subject[32];
    size_t length = (size_t)snprintf(subject, sizeof subject, "process %lu", pid);
    if (strncmp(problem, subject, length) != 0)
        return problem;
    complain(&reason, "%s%s", problem[length] == ':' ? "" : "it",
             problem + length + (problem[length] == ':' ? 2 : 0));
    return reason.text;
}

static void ask_and_take(struct job *job, struct process_row row, bool first)
{
    struct problem problem;
    progress("waiting for process %lu", row.pid);
    struct report *report = ask(job, (pid_t)row.pid, &problem);
    if (report == NULL && !job->gathering.merging)
        fail(EXIT_ERROR, "%s", problem.text);
    if (report == NULL) {
        bool running = process_is_running((pid_t)row.pid);
        row.unchecked = running ? without_subject(problem.text, row.pid) : "it ended meanwhile";
        gathering_miss(&job->gathering, &row,
                       is_asked_about(&job->arguments, first, false) && (running || first));
        return;
    }
    /* In a container, the process knows itself by other numbers. */
    if (process_file_id((pid_t)row.pid, "ns/pid") != process_file_id(getpid(), "ns/pid")) {
        report->pid = row.pid;
        report->parent_pid = row.parent_pid;
    }
    if (*report->command == '\0')
        report->command = report_string(report, row.command);
    gathering_take(&job->gathering, report, !first);
}

static bool runs_the_same(pid_t a, pid_t b)
{
    uint64_t file = process_file_id(a, "exe");
    return file != 0 && file == process_file_id(b, "exe") &&
           process_file_id(a, "ns/mnt") == process_file_id(b, "ns/mnt");
}

static void visit(struct job *job, const struct process *tree, size_t index, pid_t *followed)
{
    pid_t pid = tree[index].pid;
    char *program = process_name(pid), *command = process_command(pid);
    struct process_row row = {program, command, (uint64_t)pid, (uint64_t)tree[index].parent_pid,
                              .unchecked = ""};
    bool chosen = gathering_admits(&job->gathering, program);
    if (chosen && index > 0 && !job->gathering.merging) {
        row.unchecked = "it is a descendant, which --tree includes";
        gathering_miss(&job->gathering, &row,
                       job->kind == REPORT_LEAKS &&
                           is_asked_about(&job->arguments, false, runs_the_same(pid, tree[0].pid)));
    } else if (chosen) {
        if (pid != *followed && !runs_the_same(pid, *followed))
            presenter_follow(&job->presenter, *followed = pid);
        gathering_expect(&job->gathering, &row);
        ask_and_take(job, row, index == 0);
    }
    free(program);
    free(command);
}

static void report_on_processes(struct job *job)
{
    pid_t pid = arguments_pid(&job->arguments), followed = pid;
    if (*job->arguments.options != '\0')
        usage_error(&job->arguments, "the options of a running process cannot be changed");
    start(job, pid);
    control_set_viewer(arguments_flag(&job->arguments, "baseline"));
    struct process *tree = NULL;
    size_t count = process_tree(pid, &tree);
    if (count == 0)
        fail(EXIT_ERROR, "no such process: %d", pid);
    /* One at a time, so there is never more than one clone. A report on the first alone has to
     * know of the others, so that comes last. */
    for (size_t i = 0; i < count; i++)
        visit(job, tree, job->gathering.merging ? i : (i + 1) % count, &followed);
    free(tree);
}

/* ---- A command ---- */

static void take_dump(struct job *job, const struct launched_process *process, bool first)
{
    struct bytes stream;
    struct problem problem;
    struct report *report = input_read_file(process->path, STREAM_LIMIT_MIB, &stream, &problem)
                                ? read_stream(job, stream, &problem)
                                : NULL;
    if (report != NULL) {
        gathering_take(&job->gathering, report, !first);
        return;
    }
    struct process_row row = process->row;
    row.unchecked = problem.text;
    gathering_miss(&job->gathering, &row, true);
}

static struct outcome report_on_program(struct job *job)
{
    start(job, 0);
    const struct arguments *arguments = &job->arguments;
    struct launched launched = launched_run(
        arguments, job->kind == REPORT_HEAP ? EXACT_DEFAULTS ":dump_heap=1" : EXACT_DEFAULTS,
        "dump");
    for (size_t i = 0; i < launched.count; i++) {
        const struct launched_process *process = &launched.processes[i];
        if (!gathering_admits(&job->gathering, process->row.program))
            continue;
        if (*process->row.unchecked == '\0')
            gathering_expect(&job->gathering, &process->row);
        else
            gathering_miss(&job->gathering, &process->row,
                           is_asked_about(arguments, i == 0, process->original));
    }
    for (size_t i = 0; i < launched.count; i++) {
        const struct launched_process *process = &launched.processes[i];
        if (*process->row.unchecked == '\0' && is_chosen(arguments, process->row.program))
            take_dump(job, process, i == 0);
    }
    struct outcome outcome = launched.outcome;
    launched_free(&launched);
    return outcome;
}

static int run_command(enum report_kind kind, int argc, char **argv)
{
    struct job job = {.kind = kind};
    arguments_parse(&job.arguments, argc, argv);
    arguments_number(&job.arguments, "exitcode", UINT8_MAX, -1); /* a bad one fails now */
    struct outcome outcome = {0};
    if (arguments_flag(&job.arguments, "core") != NULL)
        report_on_core(&job);
    else if (job.arguments.program != NULL)
        outcome = report_on_program(&job);
    else if (job.arguments.operand_count > 0)
        report_on_processes(&job);
    else
        usage_error(&job.arguments, "expected a process id, or -- and a command");
    gathering_end(&job.gathering);
    presenter_end(&job.presenter);

    if (job.gathering.leak_status != 0)
        return job.gathering.leak_status;
    if (job.gathering.failed && outcome.status == 0)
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

#define FLAG_BASELINE                                                                    \
    {                                                                                    \
        "baseline", "NAME", "show the change since the last report asked for under NAME" \
    }
#define FLAGS_PROCESSES FLAGS_CHOICE, FLAG_ALLOW_UNCHECKED, FLAG_WAIT

static const struct flag leaks_flags[] = {
    FLAGS_PROCESSES,
    FLAG_SKIP_CLEAN,
    {"exitcode", "N", "exit with N instead of 23 if there are leaks; 0 keeps CMD's status"},
    FLAG_STRICT,
    FLAG_SUPPRESSIONS,
    FLAG_IGNORE_LSAN,
    FLAG_BASELINE,
    FLAG_BY_GROWTH,
    FLAG_TOP,
    FLAG_UNFOLD,
    FLAG_DEBUG_DIR,
    FLAGS_OUTSIDE,
    {0},
};

#define USAGE "[FLAG]... -- CMD [ARG]...\n[FLAG]... PID"

COMMAND(leaks, .rank = 30, .usage = USAGE "\n[FLAG]... --core FILE",
        .summary = "list unreachable blocks by the stack that allocated them",
        .description =
            "With CMD, records every allocation and reports on each process of the tree as it "
            "exits. Unless overridden it sets " EXACT_DEFAULTS ".\n"
            "With PID, reports on a running process, with the change since your previous report. "
            "One that was started without gleaner is read from outside, as a core is.\n"
            "Exits 23 if there are leaks, and otherwise as CMD did; 1 if a process of the program "
            "that was asked about went unchecked.",
        .list_formats = leak_format_names, .flags = leaks_flags, .starts_program = true,
        .run = command_leaks);

static const struct flag heap_flags[] = {FLAGS_PROCESSES, FLAG_BASELINE,  FLAG_BY_GROWTH, FLAG_TOP,
                                         FLAG_UNFOLD,     FLAG_DEBUG_DIR, FLAGS_OUTSIDE,  {0}};

COMMAND(
    heap, .rank = 40, .usage = USAGE "\n[FLAG]... --core FILE",
    .summary = "list reachable memory by stack, its growth, and what holds it",
    .description =
        "Accounts for the resident memory, and lists the reachable blocks from each "
        "stack, their growth since your last look, and a shortest path to them from "
        "a root.\n"
        "With CMD, reports on each process as it exits. Unless overridden it sets " EXACT_DEFAULTS
        ".",
    .list_formats = report_format_names, .flags = heap_flags, .starts_program = true,
    .needs_dashes = true, .run = command_heap);

static const struct flag allocs_flags[] = {
    FLAGS_PROCESSES, {"by", "KEY", "rank and weigh by bytes (the default), blocks or young"},
    FLAG_TOP,        FLAG_UNFOLD,
    FLAG_DEBUG_DIR,  {0},
};

COMMAND(
    allocs, .rank = 45, .usage = USAGE,
    .summary = "list what was allocated, and what died young, by stack",
    .description =
        "Shows what makes the garbage: the bytes and blocks that each stack has allocated since "
        "the process started, and how many were freed soon after. Those are the ones to pool "
        "or to move to the stack.\n"
        "With CMD, unless overridden, it sets " EXACT_DEFAULTS ". A running process must have "
        "been started with stacks=sampled or stacks=all.",
    .list_formats = report_format_names, .flags = allocs_flags, .starts_program = true,
    .run = command_allocs);
