/* audit.c - runs a program under mode=audit and judges from its processes' stats. */
#include "tools/audit.h"

#include "tools/control.h"
#include "tools/scratch.h"
#include "tools/terminal.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define AUDIT_DEFAULTS "min_heap=1M:growth=10:period=250ms"

enum { READ_TRIES = 5, READ_GAP_US = 20000 };

/* A daemon that outlives the started process may be in the middle of rewriting its file. */
static json_t *read_summary(const struct scratch_file *file)
{
    for (int tries = 0; tries < READ_TRIES; tries++, usleep(READ_GAP_US)) {
        json_t *summary = json_load_file(file->path, JSON_DISABLE_EOF_CHECK, NULL);
        if (json_is_integer(json_object_get(summary, "false_verdicts")))
            return summary;
        json_decref(summary);
    }
    return NULL;
}

/* The audit takes over the stats option, so it writes the files that the user asked for. */
static void keep_summary(const json_t *summary, const char *pattern, pid_t pid, bool descendant)
{
    const char *program = json_string_value(json_object_get(summary, "program"));
    char path[GL_PATH_MAX];
    if (!gl_options_expand_path(pattern, pid, program != NULL ? program : "", descendant, path,
                                sizeof(path)) ||
        json_dump_file(summary, path, JSON_INDENT(2)) != 0)
        notice("cannot write the stats of process %d to %s", pid, path);
}

static void gather(struct audit *audit, const char *directory, const char *stats_pattern)
{
    struct scratch_file *files = NULL;
    size_t count = scratch_list(directory, "stats", audit->outcome.pid, &files);
    for (size_t i = 0; i < count; i++) {
        json_t *summary = read_summary(&files[i]);
        if (summary == NULL) {
            audit->unreadable++;
            continue;
        }
        if (*stats_pattern != '\0')
            keep_summary(summary, stats_pattern, files[i].pid, files[i].pid != audit->outcome.pid);
        if (i == 0 || files[i].pid != files[i - 1].pid)
            audit->still_running += control_is_running(files[i].pid);
        json_array_append_new(audit->processes, summary);
    }
    scratch_list_free(files, count);
}

json_int_t audit_total(const struct audit *audit, const char *key)
{
    json_int_t total = 0;
    for (size_t i = 0; i < json_array_size(audit->processes); i++)
        total += json_integer_value(json_object_get(json_array_get(audit->processes, i), key));
    return total;
}

static enum verdict judge(const struct audit *audit)
{
    if (audit_total(audit, "false_verdicts") > 0)
        return VERDICT_UNSAFE;
    return audit_total(audit, "cycles") > 0 ? VERDICT_SAFE : VERDICT_UNKNOWN;
}

static void refuse_other_modes(const struct arguments *arguments)
{
    struct gl_options options;
    gl_options_default(&options);
    options.mode = GL_MODE_AUDIT;
    if (gl_options_parse(&options, arguments->options, NULL, 0) && options.mode != GL_MODE_AUDIT)
        usage_error(arguments, "an audit runs with mode=audit");
}

static int command_audit(int argc, char **argv)
{
    struct arguments arguments;
    arguments_parse(&arguments, argc, argv);
    if (arguments.program == NULL)
        usage_error(&arguments, "no command to audit");
    refuse_other_modes(&arguments);

    struct launch launch = {
        .program = arguments.program, .defaults = AUDIT_DEFAULTS, .flags = arguments.options};
    struct gl_options wanted;
    launch_options(&launch, &wanted);
    FILE *out = output_open(&arguments);
    const char *directory = scratch_create();
    /* Without the stamp, an exec or a reused pid would overwrite a false verdict. */
    char *required = text_of("mode=audit:stats=%s/stats.%%p.%%t", directory);
    launch.required = required;

    struct audit audit = {.outcome = launch_wait(&launch), .processes = must(json_array())};
    free(required);
    gather(&audit, directory, wanted.stats);
    audit.verdict = judge(&audit);
    if (strcmp(arguments.format, "json") == 0)
        audit_write_json(out, &audit);
    else
        audit_write_text(out, &audit);
    output_close(out);
    json_decref(audit.processes);

    if (audit.verdict == VERDICT_SAFE)
        launch_exit_like(&audit.outcome);
    return audit.verdict == VERDICT_UNSAFE ? EXIT_UNSAFE : EXIT_NO_CYCLE;
}

COMMAND(audit, .rank = 20, .usage = "[FLAG]... -- CMD [ARG]...",
        .summary = "say whether reclaiming would have been safe for a run",
        .description =
            "Runs CMD with frequent cycles that reclaim nothing, and counts false verdicts: blocks "
            "judged unreachable that the program later freed, reallocated or wrote to. Child "
            "processes are covered. Unless overridden it sets " AUDIT_DEFAULTS ".\n"
            "Exits 24 after a false verdict, 25 if no cycle completed, and otherwise as CMD did.",
        .formats = "text|json", .starts_program = true, .run = command_audit);
