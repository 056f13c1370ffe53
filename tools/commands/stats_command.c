/* stats_command.c - gleaner stats. */
#include "scan/options/quantity.h"
#include "scan/os/sys.h"
#include "tools/cli/arguments.h"
#include "tools/control/client.h"
#include "tools/io/terminal.h"
#include "tools/stats/document.h"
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
        else if (control_is_running(pids[i]))
            notice("%s", problem.text);
    }
    free(pids);
    json_t *document = document_create("processes");
    json_object_set_new(document, "processes", processes);
    return document;
}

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
    pid_t pid = arguments.operand_count > 0 ? arguments_pid(&arguments) : 0;
    struct schedule schedule = read_schedule(&arguments);
    bool in_rows = pid != 0 && schedule.interval_ns != 0 && strcmp(arguments.format, "text") == 0;
    FILE *out = replaces_file(&arguments) ? NULL : output_open(&arguments);

    json_t *before = NULL;
    for (uint64_t done = 0; done < schedule.readings && (out == NULL || fflush(out) == 0); done++) {
        if (done > 0)
            wait_for(schedule.interval_ns);
        struct problem problem;
        json_t *reading = pid != 0 ? read_process(pid, &problem) : read_all_processes();
        if (reading == NULL && (done == 0 || control_is_running(pid)))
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
    return EXIT_SUCCESS;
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
    {0},
};

COMMAND(stats, .rank = 60, .usage = "[--watch[=TIME]] [PID]",
        .summary = "show the figures of a running process, or list the processes",
        .description =
            "Reads the heap size, cycles and pauses of a process that runs with control=1, without "
            "stopping it. With no PID, it reads every such process.\n"
            "Under --watch, text has a row for each interval and json a line. With "
            "--format=prometheus, -o replaces its file in one step, as node_exporter's textfile "
            "collector needs.",
        .list_formats = list_formats, .flags = flags, .run = command_stats);
