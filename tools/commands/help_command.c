/* help_command.c - `gleaner help`, which also renders the man page, the options' table and
 * completion. */
#include "tools/cli/arguments.h"
#include "tools/cli/help.h"
#include "tools/io/terminal.h"

#include <stdlib.h>
#include <string.h>

static void write_options_table(FILE *out)
{
    fputs("| Option | Default | Values | Meaning |\n|---|---|---|---|\n", out);
    for (const struct gl_option *option = gl_option_table; option->key != NULL; option++) {
        char values[256];
        gl_option_describe_values(option, values, sizeof(values));
        fprintf(out, "| `%s` | `%s` | %s | %s |\n", option->key, option->preset, values,
                option->help);
    }
}

static void write_command_help(FILE *out, const struct arguments *arguments)
{
    if (arguments->operand_count == 0) {
        help_overview(out);
        return;
    }
    const struct command *command = command_named(arguments->operands[0]);
    if (command == NULL)
        usage_error(arguments, "unknown command '%s'", arguments->operands[0]);
    help_command(out, command);
}

static int command_help(int argc, char **argv)
{
    struct arguments arguments;
    arguments_parse(&arguments, argc, argv);
    bool is_text = strcmp(arguments.format, "text") == 0;
    if (arguments.operand_count > (is_text ? 1 : 0))
        usage_error(&arguments, "unexpected '%s'", arguments.operands[arguments.operand_count - 1]);
    FILE *out = output_open(&arguments);
    if (is_text)
        write_command_help(out, &arguments);
    else if (strcmp(arguments.format, "man") == 0)
        help_man_page(out);
    else if (strcmp(arguments.format, "bash") == 0)
        help_bash_completion(out);
    else
        write_options_table(out);
    output_close(out);
    return EXIT_SUCCESS;
}

COMMAND(help, .rank = 100, .usage = "[COMMAND]", .summary = "describe a command",
        .description = "Describes COMMAND, or lists the commands. The other formats are the man "
                       "page, the completion script for bash, and the table of options.",
        .formats = "text|man|bash|markdown", .run = command_help);
