/* stats_command.c - gleaner stats. */
#include "scan/options/quantity.h"
#include "scan/os/sys.h"
#include "tools/commands/gathering.h"
#include "tools/commands/launched.h"
#include "tools/control/client.h"
#include "tools/io/terminal.h"
#include "tools/stats/document.h"
#include "tools/stats/merge.h"
#include "tools/stats/render.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define SHORTEST_INTERVAL_NS (10 * GL_MS)

struct schedule {
    uint64_t interval_ns; /* 0 without --watch */
    uint64_t readings;
};

static struct schedule read_schedule(const struct arguments *arguments)
{
    const char *watch = arguments_flag(arguments, "watch");
    const char *count = arguments_flag(arguments, "count");
    if (watch == NULL && count != NULL)
        usage_error(arguments, "--count goes with --watch");
    if (watch == NULL)
        return (struct schedule){.readings = 1};
    struct schedule schedule = {.interval_ns = GL_SECOND, .readings = UINT64_MAX};
    if (*watch != '\0' && (!gl_parse_time(watch, GL_SECOND, &schedule.interval_ns) ||
                           schedule.interval_ns < SHORTEST_INTERVAL_NS))
        usage_error(arguments, "bad value '%s' for --watch: expected a time of 10ms or more",
                    watch);
    if (count != NULL && (!gl_parse_count(count, &schedule.readings) || schedule.readings == 0))
        usage_error(arguments, "bad value '%s' for --count: expected 1 or more", count);
    return schedule;
}

static json_t *read_process(pid_t pid, struct problem *problem)
{
    char *text = control_stats(pid, problem);
    if (text == NULL)
        return NULL;
    json_t *stats = document_parse(text, strlen(text), "stats", problem);
    if (stats == NULL)
        complain(problem, "cannot use the stats of process %d: %s", pid, problem->text);
    /* In a container, the process knows itself by another number. */
    json_object_set_new(stats, "pid", json_integer(pid));
    return stats;
}

static json_t *read_all_processes(void)
{
    json_t *processes = must(json_array());
    pid_t *pids = NULL;
    size_t count = control_list(&pids);
    for (size_t i = 0; i < count; i++) {
        struct problem problem;
        json_t *stats = read_process(pids[i], &problem);
        if (stats != NULL)
            json_array_append_new(processes, stats);
        else if (process_is_running(pids[i]))
            notice("%s", problem.text);
    }
    free(pids);
    json_t *document = document_create("processes");
    json_object_set_new(document, "processes", processes);
    return document;
}

/* ---- Trees ---- */

struct tree {
    json_t *document;
    struct report *texts; /* makes any bytes UTF-8 */
    bool failed;          /* a process that was asked about is missing */
};

static struct tree tree_start(void)
{
    struct tree tree = {document_create("processes"), .texts = report_new(REPORT_LEAKS)};
    json_object_update_new(tree.document, json_pack("{s[] s[]}", "processes", "unchecked"));
    return tree;
}

/* Takes over `stats`, which is NULL for a process that the row says was not checked. */
static void tree_add(struct tree *tree, const struct process_row *row, json_t *stats,
                     bool asked_about)
{
    json_t *object = stats
                         ?: must(json_pack("{sI ss ss}", "pid", (json_int_t)row->pid, "program",
                                           report_string(tree->texts, row->program), "reason",
                                           report_string(tree->texts, row->unchecked)));
    json_object_set_new(object, "command", json_string(report_string(tree->texts, row->command)));
    json_array_append_new(value_at(tree->document, stats != NULL ? "processes" : "unchecked"),
                          object);
    tree->failed |= stats == NULL && asked_about;
}

static json_t *tree_end(struct tree *tree)
{
    json_t *total = stats_total(value_at(tree->document, "processes"));
    json_object_del(total, "command");
    json_object_set_new(tree->document, "total", total);
    tree->failed |= total == NULL;
    report_free(tree->texts);
    return tree->document;
}

static json_t *read_tree(const struct arguments *arguments, pid_t root, bool *failed,
                         struct problem *problem)
{
    struct process *processes = NULL;
    size_t count = process_tree(root, &processes);
    struct tree tree = tree_start();
    for (size_t i = 0; i < count; i++) {
        pid_t pid = processes[i].pid;
        char *program = process_name(pid), *command = process_command(pid);
        if (is_chosen(arguments, program)) {
            json_t *stats = read_process(pid, problem);
            const char *reason =
                control_is_absent(pid) ? "it is not running under gleaner" : problem->text;
            if (stats != NULL || process_is_running(pid))
                tree_add(
                    &tree,
                    &(struct process_row){program, command, (uint64_t)pid, .unchecked = reason},
                    stats, is_asked_about(arguments, i == 0, false));
        }
        free(program);
        free(command);
    }
    free(processes);
    json_t *document = tree_end(&tree);
    if (count > 0) {
        *failed |= tree.failed;
        return document;
    }
    json_decref(document);
    complain(problem, "no such process: %d", root);
    return NULL;
}

static json_t *read_left_file(const struct launched_process *process, struct problem *problem)
{
    struct bytes text = {0};
    if (*process->row.unchecked != '\0')
        complain(problem, "%s", process->row.unchecked);
    else
        input_read_file(process->path, 1, &text, problem);
    return document_parse(text.data, text.size, "stats", problem);
}

static int measure_program(const struct arguments *arguments)
{
    if (arguments_flag(arguments, "watch") != NULL)
        usage_error(arguments, "--watch goes with a process id");
    FILE *out = output_open(arguments);
    struct launched launched = launched_run(arguments, NULL, "stats");
    bool whole = arguments_flag(arguments, "tree") != NULL;
    struct tree tree = tree_start();
    for (size_t i = 0; i < (whole ? launched.count : 1); i++) {
        struct process_row row = launched.processes[i].row;
        struct problem problem = {""};
        json_t *stats = is_chosen(arguments, row.program)
                            ? read_left_file(&launched.processes[i], &problem)
                            : NULL;
        row.unchecked = problem.text;
        if (!whole && !is_chosen(arguments, row.program))
            notice("no process has a name that --only and --except let through");
        else if (!whole && stats == NULL)
            notice("no stats from process %lu: %s", row.pid, problem.text);
        if (stats != NULL || *problem.text != '\0')
            tree_add(&tree, &row, stats, is_asked_about(arguments, i == 0, false));
    }
    json_t *document = tree_end(&tree);
    json_t *shown = whole ? document : json_array_get(value_at(document, "processes"), 0);
    progress_clear();
    if (shown != NULL)
        measurement_write(out, shown, arguments->format);
    output_close(out);
    json_decref(document);
    struct outcome outcome = launched.outcome;
    launched_free(&launched);
    if (tree.failed && outcome.status == 0)
        return EXIT_ERROR;
    launch_exit_like(&outcome);
}

/* ---- Readings ---- */

/* node_exporter may read the file at any moment, so it must never be seen half written. */
static bool replaces_file(const struct arguments *arguments)
{
    struct stat status;
    return strcmp(arguments->format, "prometheus") == 0 && arguments->output != NULL &&
           strcmp(arguments->output, "-") != 0 &&
           (lstat(arguments->output, &status) != 0 || S_ISREG(status.st_mode));
}

static void replace_file(const char *path, json_t *document, const char *format)
{
    char *draft = text_of("%s.%d.tmp", path, getpid());
    FILE *out = fopen(draft, "wxe");
    if (out == NULL)
        fail(EXIT_ERROR, "cannot write %s: %s", draft, strerror(errno));
    measurement_write(out, document, format);
    if ((ferror(out) | fclose(out)) != 0 || rename(draft, path) != 0) {
        int error = errno;
        unlink(draft);
        fail(EXIT_ERROR, "cannot write %s: %s", path, strerror(error));
    }
    free(draft);
}

static void wait_for(uint64_t duration_ns)
{
    nanosleep(
        &(struct timespec){(time_t)(duration_ns / GL_SECOND), (long)(duration_ns % GL_SECOND)},
        NULL);
}

static int command_stats(int argc, char **argv)
{
    struct arguments arguments;
    arguments_parse(&arguments, argc, argv);
    if (arguments.program != NULL)
        return measure_program(&arguments);
    if (*arguments.options != '\0')
        usage_error(&arguments, "the options of a running process cannot be changed");
    bool whole = arguments_flag(&arguments, "tree") != NULL, failed = false;
    pid_t pid = arguments.operand_count > 0 || whole ? arguments_pid(&arguments) : 0;
    struct schedule schedule = read_schedule(&arguments);
    bool in_rows =
        pid != 0 && !whole && schedule.interval_ns != 0 && strcmp(arguments.format, "text") == 0;
    FILE *out = replaces_file(&arguments) ? NULL : output_open(&arguments);

    json_t *before = NULL;
    for (uint64_t done = 0; done < schedule.readings && (out == NULL || fflush(out) == 0); done++) {
        if (done > 0)
            wait_for(schedule.interval_ns);
        struct problem problem = {""};
        json_t *reading = whole      ? read_tree(&arguments, pid, &failed, &problem)
                          : pid != 0 ? read_process(pid, &problem)
                                     : read_all_processes();
        if (reading == NULL && (done == 0 || process_is_running(pid)))
            fail(EXIT_ERROR, "%s", problem.text);
        if (reading == NULL) {
            notice("process %d has exited", pid);
            break;
        }
        if (out == NULL)
            replace_file(arguments.output, reading, arguments.format);
        else if (in_rows)
            write_watch_row(out, reading, before);
        else
            measurement_write(out, reading, arguments.format);
        json_decref(before);
        before = reading;
    }
    json_decref(before);
    if (out != NULL)
        output_close(out);
    return failed ? EXIT_ERROR : EXIT_SUCCESS;
}

static const char *list_formats(void)
{
    static char *names;
    if (names == NULL)
        names = measurement_formats("stats", "|");
    return names;
}

static const struct flag flags[] = {
    {"watch", "[TIME]", "Read again every TIME (1s) until the process exits."},
    {"count", "N", "With --watch, stop after N readings."},
    FLAGS_CHOICE,
    FLAG_ALLOW_UNCHECKED,
    FLAG_WAIT,
    {0},
};

COMMAND(
    stats, .rank = 60, .usage = "[--watch[=TIME]] [--tree] [PID]\n[FLAG]... -- CMD [ARG]...",
    .summary = "show the figures of a running process, or list the processes",
    .description =
        "Reads the heap size, cycles and pauses of a process that runs with control=1, without "
        "stopping it. With no PID, it reads every such process. With CMD, it runs that and shows "
        "the figures at its exit. --tree lists the descendants too, and adds a total.\n"
        "Under --watch, text has a row for each interval and json a line. With "
        "--format=prometheus, -o replaces its file in one step, as node_exporter's textfile "
        "collector needs.",
    .list_formats = list_formats, .flags = flags, .starts_program = true, .needs_dashes = true,
    .run = command_stats);
