/* arguments.h - a command's parsed arguments, and the output file that they name. */
#ifndef TOOLS_CLI_ARGUMENTS_H
#define TOOLS_CLI_ARGUMENTS_H

#include "tools/cli/command.h"

#include <stdio.h>
#include <sys/types.h>

enum { FLAGS_MAX = 24, GIVEN_FLAGS_MAX = 256, OPERANDS_MAX = 256 };

struct arguments {
    const struct command *command;
    const char *output;  /* -o, or NULL */
    const char *format;  /* one of the command's formats */
    const char *options; /* the collector's options given as flags, checked: "key=value:..." */
    char **program;      /* CMD and its arguments, or NULL */
    char *operands[OPERANDS_MAX]; /* the other words: a pid, files */
    size_t operand_count;
    struct given_flag {
        int index;
        const char *value;
    } given[GIVEN_FLAGS_MAX]; /* read through arguments_flag */
    size_t given_count;
};

/* Exits after --help or a usage error. For a command that starts a program, CMD begins after
 * "--" or at the first word that is neither a flag nor a number. */
void arguments_parse(struct arguments *arguments, int argc, char **argv);

/* The value of one of the command's own flags: NULL when absent, "" when given bare. */
const char *arguments_flag(const struct arguments *arguments, const char *name);

/* For a flag whose every use counts, not only the last: its value at use `n`, from 0; or NULL. */
const char *arguments_nth_flag(const struct arguments *arguments, const char *name, size_t n);

/* A flag's value from 0 to `limit`, or `otherwise` if it is absent. */
long arguments_number(const struct arguments *arguments, const char *name, long limit,
                      long otherwise);

/* The command's only operand as a pid; anything else is a usage error. */
pid_t arguments_pid(const struct arguments *arguments);

/* Prints the message and where to find help, and exits with EXIT_USAGE. */
_Noreturn void usage_error(const struct arguments *arguments, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* The -o file ("-" is stdout); without one, stderr when the command wraps a program and stdout
 * otherwise. Open it before the program starts, so that a bad path fails at once. */
FILE *output_open(const struct arguments *arguments);

/* Fails if any write did. */
void output_close(FILE *stream);

#endif
