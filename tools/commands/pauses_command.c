/* pauses_command.c - gleaner pauses. */
#include "scan/options/quantity.h"
#include "tools/cli/arguments.h"
#include "tools/io/terminal.h"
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

static int compare(const struct arguments *arguments, const char *choice)
{
    if (strcmp(arguments->format, "text") != 0 && strcmp(arguments->format, "json") != 0)
        usage_error(arguments, "--compare prints text or json, not %s", arguments->format);
    const char *runs_flag = arguments_flag(arguments, "runs");
    uint64_t rounds = 1;
    if (runs_flag && (!gl_parse_count(runs_flag, &rounds) || rounds < 1 || rounds > ROUNDS_MAX))
        usage_error(arguments, "bad value '%s' for --runs: expected 1 to %d", runs_flag,
                    ROUNDS_MAX);
    FILE *out = output_open(arguments);
    json_t *comparison = trial_compare(arguments, choice, rounds);
    publish(out, comparison, arguments->format);

    const json_t *runs = value_at(comparison, "runs");
    double baseline_status = number_at(json_array_get(runs, 0), "exit_status");
    int status = (int)baseline_status;
    for (size_t i = 1; i < json_array_size(runs); i++) {
        const json_t *run = json_array_get(runs, i);
        if (number_at(run, "exit_status") != baseline_status ||
            json_is_null(value_at(run, "stats")))
            status = EXIT_ERROR;
    }
    json_decref(comparison);
    return status;
}

static int command_pauses(int argc, char **argv)
{
    struct arguments arguments;
    arguments_parse(&arguments, argc, argv);
    if (arguments.program == NULL)
        usage_error(&arguments, "no command to run%s",
                    arguments.operand_count > 0 ? "; 'gleaner stats PID' reads a running one" : "");
    const char *choice = arguments_flag(&arguments, "compare");
    if (choice != NULL)
        return compare(&arguments, choice);
    if (arguments_flag(&arguments, "runs") != NULL)
        usage_error(&arguments, "--runs goes with --compare");

    FILE *out = output_open(&arguments);
    struct outcome outcome;
    json_t *pauses = trial_run(
        (struct launch){.program = arguments.program, .flags = arguments.options}, &outcome);
    if (pauses == NULL && outcome.status == 0)
        return EXIT_ERROR;
    if (pauses != NULL)
        publish(out, pauses, arguments.format);
    json_decref(pauses);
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
    {0},
};

COMMAND(pauses, .rank = 50, .usage = "[--key=value]... -- CMD [ARG]...",
        .summary = "measure what collection costs a program",
        .description =
            "Runs CMD and prints the pauses of it and its children, the time lost to faults, "
            "assists and waiting for memory, and the collector's share of the CPU. Exits as CMD "
            "did. With --mode=collect --free=ignore, CMD runs as if it were written for a "
            "collector.\n"
            "--compare gives CMD /dev/null for its input and output, and exits with 1 if a run "
            "ends otherwise than under glibc. The trace format opens in Perfetto.",
        .list_formats = list_formats, .flags = flags, .starts_program = true,
        .run = command_pauses);
