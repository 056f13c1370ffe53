/* audit_command.c - gleaner audit. */
#include "tools/audit/audit_run.h"
#include "tools/commands/presenter.h"
#include "tools/io/terminal.h"

#include <string.h>

#define AUDIT_DEFAULTS "stacks=all:min_heap=1M:growth=10:period=250ms"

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
    struct audit audit = audit_run(launch, &wanted, arguments_flag(&arguments, "debug-dir"));
    progress_clear();
    if (strcmp(arguments.format, "json") == 0)
        audit_write_json(out, &audit);
    else
        audit_write_text(out, &audit);
    output_close(out);
    audit_free(&audit);

    if (audit.conclusion == AUDIT_SAFE)
        launch_exit_like(&audit.outcome);
    return audit.conclusion == AUDIT_UNSAFE ? EXIT_UNSAFE : EXIT_NO_VERDICT;
}

static const struct flag audit_flags[] = {FLAG_DEBUG_DIR, {0}};

COMMAND(
    audit, .rank = 20, .usage = "[FLAG]... -- CMD [ARG]...",
    .summary = "say whether mode=collect would have been safe for a run",
    .description =
        "The default mode needs no audit; mode=collect, which reuses leaked blocks, does. "
        "Runs CMD with frequent cycles that reuse nothing, and counts false verdicts: blocks "
        "judged unreachable that the program later read, wrote, freed or reallocated. It names "
        "the stacks that allocated them. Child processes are covered. Unless overridden it "
        "sets " AUDIT_DEFAULTS ".\n"
        "Exits 24 after a false verdict; 25 if no cycle completed, most were abandoned or reads "
        "could not be watched; and otherwise as CMD did.",
    .formats = "text|json", .flags = audit_flags, .starts_program = true, .run = command_audit);
