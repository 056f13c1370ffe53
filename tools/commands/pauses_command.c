/* pauses_command.c - gleaner pauses. */
#include "scan/options/quantity.h"
#include "scan/os/sys.h"
#include "tools/cli/arguments.h"
#include "tools/io/terminal.h"
#include "tools/pauses/live.h"
#include "tools/pauses/trial.h"
#include "tools/stats/document.h"
#include "tools/stats/render.h"

#include <stdlib.h>
#include <string.h>

enum { ROUNDS_MAX = 1000 };

/* stderr has no buffer, and a page would go out a few bytes at a time. */
static void publish(FILE *out, json_t *document, const char *format)
{
    static char buffer[BUFSIZ];
    if (out == stderr)
        setvbuf(out, buffer, _IOLBF, sizeof buffer);
    measurement_write(out, document, format);
    const char *advice = string_at(document, "advice");
    if (*advice != '\0' && out != stderr && strcmp(format, "text") != 0)
        notice("%s", advice);
    output_close(out);
}

static int compare(const struct arguments *arguments, struct load *load, const char *choice)
{
    if (strcmp(arguments->format, "text") != 0 && strcmp(arguments->format, "json") != 0)
        usage_error(arguments, "--compare prints text or json, not %s", arguments->format);
    const char *runs_flag = arguments_flag(arguments, "runs");
    uint64_t rounds = 1;
    if (runs_flag && (!gl_parse_count(runs_flag, &rounds) || rounds < 1 || rounds > ROUNDS_MAX))
        usage_error(arguments, "bad value '%s' for --runs: expected 1 to %d", runs_flag,
                    ROUNDS_MAX);
    FILE *out = output_open(arguments);
    json_t *comparison = trial_compare(arguments, load, choice, rounds);
    publish(out, comparison, arguments->format);

    const json_t *runs = value_at(comparison, "runs");
    double baseline_status = number_at(json_array_get(runs, 0), "exit_status");
    int status = (int)baseline_status;
    for (size_t i = 0; i < json_array_size(runs); i++) {
        const json_t *run = json_array_get(runs, i);
        if (number_at(run, "exit_status") != baseline_status ||
            (i > 0 && json_is_null(value_at(run, "stats"))) ||
            *string_at(run, "load.failure") != '\0')
            status = EXIT_ERROR;
    }
    json_decref(comparison);
    return status;
}

static void refuse_flags(const struct arguments *arguments, const char *const *names,
                         const char *companion)
{
    for (; *names != NULL; names++)
        if (arguments_flag(arguments, *names) != NULL)
            usage_error(arguments, "--%s goes with %s", *names, companion);
}

#define REFUSE_FLAGS(arguments, companion, ...) \
    refuse_flags(arguments, (const char *const[]){__VA_ARGS__, NULL}, companion)

static int observe(const struct arguments *arguments)
{
    if (arguments->operand_count == 0)
        usage_error(arguments, "expected a process id, or a command to run");
    pid_t pid = arguments_pid(arguments);
    REFUSE_FLAGS(arguments, "a command to run, not a process id", "compare", "runs", "load",
                 "ready");
    if (*arguments->options != '\0')
        usage_error(arguments,
                    "a running process keeps its options; --duration leaves out its past");
    const char *duration = arguments_flag(arguments, "duration");
    uint64_t duration_ns = 0;
    if (duration != NULL && (!gl_parse_time(duration, GL_SECOND, &duration_ns) || duration_ns == 0))
        usage_error(arguments, "bad value '%s' for --duration: expected a time such as 10s",
                    duration);
    FILE *out = output_open(arguments);
    json_t *pauses = live_pauses(pid, duration_ns);
    publish(out, pauses, arguments->format);
    json_decref(pauses);
    return EXIT_SUCCESS;
}

static struct load read_load(const struct arguments *arguments)
{
    struct load load = {.command = arguments_flag(arguments, "load"),
                        .ready = arguments_flag(arguments, "ready"),
                        .to_stderr =
                            arguments->output != NULL && strcmp(arguments->output, "-") == 0};
    if (load.command == NULL)
        REFUSE_FLAGS(arguments, "--load", "ready");
    else if (*load.command == '\0')
        usage_error(arguments, "--load needs a shell command");
    return load;
}

static int command_pauses(int argc, char **argv)
{
    struct arguments arguments;
    arguments_parse(&arguments, argc, argv);
    if (arguments.program == NULL)
        return observe(&arguments);
    REFUSE_FLAGS(&arguments, "a process id", "duration");
    struct load load = read_load(&arguments);
    const char *choice = arguments_flag(&arguments, "compare");
    if (choice != NULL)
        return compare(&arguments, &load, choice);
    REFUSE_FLAGS(&arguments, "--compare", "runs");

    FILE *out = output_open(&arguments);
    struct outcome outcome;
    json_t *pauses = trial_run(
        (struct launch){.program = arguments.program, .flags = arguments.options}, &load, &outcome);
    bool recorded = pauses != NULL;
    if (recorded)
        publish(out, pauses, arguments.format);
    json_decref(pauses);
    if (*string_at(load.result, "failure") != '\0' && outcome.status == 0)
        fail(EXIT_ERROR, "%s", string_at(load.result, "failure"));
    if (!recorded && outcome.status == 0)
        return EXIT_ERROR;
    launch_exit_like(&outcome);
}

static const char *list_formats(void)
{
    static char *names;
    if (names == NULL)
        names = measurement_formats("pauses", "|");
    return names;
}

static const struct flag flags[] = {
    {"compare", "KEY[=A,B...]",
     "Run CMD under plain glibc and under each value of an option, and print one table."},
    {"runs", "N", "With --compare, run each N times and show the median run."},
    {"load", "SHELL",
     "Run this shell command once CMD listens on a socket, and end CMD with SIGTERM after it."},
    {"ready", "SHELL", "With --load, wait until this shell command succeeds instead."},
    {"duration", "TIME", "With a PID, measure the next TIME and not the past."},
    {0},
};

COMMAND(pauses, .rank = 50, .usage = "[--key=value]... -- CMD [ARG]...\n[--duration=TIME] PID",
        .summary = "measure what collection costs a program",
        .description =
            "Runs CMD and prints the longest stall of it and its children, what would shorten it, "
            "their pauses, the time lost to faults, "
            "assists and waiting for memory, and the collector's share of the CPU. Exits as CMD "
            "did. With --mode=collect --free=ignore, CMD runs as if it were written for a "
            "collector. --warmup=TIME leaves out the start. With a PID, it reads a process that "
            "runs with control=1, without stopping it.\n"
            "--compare gives CMD /dev/null for its input and output, and exits with 1 if a run "
            "ends otherwise than under glibc. The trace format opens in Perfetto.",
        .list_formats = list_formats, .flags = flags, .starts_program = true,
        .run = command_pauses);
