/* command.h - the subcommands.
 *
 * A command's description drives its parsing, its --help, the man page and bash completion. */
#ifndef TOOLS_CLI_COMMAND_H
#define TOOLS_CLI_COMMAND_H

#include <stdbool.h>
#include <stddef.h>

struct flag {
    const char *name;  /* without the dashes */
    const char *value; /* a placeholder such as "N", or NULL for a switch; "[N]" is optional */
    const char *help;
};

struct command {
    const char *name;
    int rank;                /* the place in --help: run 10, audit 20, leaks 30 ... doctor 90 */
    const char *usage;       /* what follows the name; one form per line */
    const char *summary;     /* one lower-case line */
    const char *description; /* sentences; a newline separates paragraphs */
    const char *formats;     /* "text|json", the default first; NULL for no -o and --format */
    const char *(*list_formats)(void); /* in place of `formats`, where they come from a table */
    const struct flag *flags;          /* ends with an empty entry; may be NULL */
    bool starts_program;               /* takes the collector's options as flags, and "-- CMD" */
    bool needs_dashes;                 /* "--" is not optional: a name is likelier a mistaken pid */
    bool takes_options;                /* takes those flags although it starts no program */
    int (*run)(int argc, char **argv); /* argv[0] is the command's name */
};

/* At file scope: COMMAND(leaks, .rank = 30, .usage = ..., .run = command_leaks); */
#define COMMAND(word, ...)                                                         \
    static const struct command word##_description = {.name = #word, __VA_ARGS__}; \
    static const struct command *const word##_entry                                \
        __attribute__((used, section("gleaner_commands"))) = &word##_description

static inline bool command_takes_options(const struct command *command)
{
    return command->starts_program || command->takes_options;
}

static inline const char *command_formats(const struct command *command)
{
    return command->list_formats != NULL ? command->list_formats() : command->formats;
}

/* The commands in order of rank, then NULL. */
const struct command *command_at(size_t index);
const struct command *command_named(const char *name);

#endif
