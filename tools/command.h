/* command.h - the subcommands and their arguments.
 *
 * A command's description drives its parsing, its --help, the man page and bash completion. */
#ifndef TOOLS_COMMAND_H
#define TOOLS_COMMAND_H

#include <stdbool.h>
#include <stddef.h>

enum exit_status {
    EXIT_ERROR = 1,
    EXIT_USAGE = 2,
    EXIT_LEAKS = 23,
    EXIT_UNSAFE = 24,
    EXIT_NO_VERDICT = 25,
    EXIT_CANNOT_RUN = 126,
    EXIT_NOT_FOUND = 127,
};

struct flag {
    const char *name;  /* without the dashes */
    const char *value; /* a placeholder such as "N", or NULL for a switch; "[N]" is optional */
    const char *help;
};

struct command {
    const char *name;
    int rank;                 /* the place in --help: run 10, audit 20, leaks 30 ... doctor 90 */
    const char *usage;        /* what follows the name; one form per line */
    const char *summary;      /* one lower-case line */
    const char *description;  /* sentences; a newline separates paragraphs */
    const char *formats;      /* "text|json", the default first; NULL for no -o and --format */
    const struct flag *flags; /* ends with an empty entry; may be NULL */
    bool starts_program;      /* takes the collector's options as flags, and "-- CMD" */
    bool takes_options;       /* takes those flags although it starts no program */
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

/* The commands in order of rank, then NULL. */
const struct command *command_at(size_t index);
const struct command *command_named(const char *name);

enum { FLAGS_MAX = 16, OPERANDS_MAX = 256 };

struct arguments {
    const struct command *command;
    const char *output;  /* -o, or NULL */
    const char *format;  /* one of the command's formats */
    const char *options; /* the collector's options given as flags, checked: "key=value:..." */
    char **program;      /* CMD and its arguments, or NULL */
    char *operands[OPERANDS_MAX]; /* the other words: a pid, files */
    size_t operand_count;
    const char *values[FLAGS_MAX]; /* read through arguments_flag */
};

/* Exits after --help or a usage error. For a command that starts a program, CMD begins after
 * "--" or at the first word that is neither a flag nor a number. */
void arguments_parse(struct arguments *arguments, int argc, char **argv);

/* The value of one of the command's own flags: NULL when absent, "" when given bare. */
const char *arguments_flag(const struct arguments *arguments, const char *name);

/* Prints the message and where to find help, and exits with EXIT_USAGE. */
_Noreturn void usage_error(const struct arguments *arguments, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

#endif
