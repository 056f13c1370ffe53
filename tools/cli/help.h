/* help.h - --help, from the tables of commands and options. */
#ifndef TOOLS_CLI_HELP_H
#define TOOLS_CLI_HELP_H

#include "scan/options/option_table.h"
#include "tools/cli/command.h"

#include <stdio.h>

void help_overview(FILE *out);
void help_command(FILE *out, const struct command *command);
void help_man_page(FILE *out);
void help_bash_completion(FILE *out);

/* One flag as a reader sees it. */
struct help_entry {
    char *spelling; /* "--barrier=auto|mprotect|..." */
    char *text;
};

typedef void help_visitor(FILE *out, const struct help_entry *entry);

/* The command's own flags with -o and --format; the collector's options. */
void help_visit_flags(FILE *out, const struct command *command, help_visitor *visit);
void help_visit_options(FILE *out, help_visitor *visit);

extern const char help_introduction[];
extern const char help_option_syntax[];

#endif
