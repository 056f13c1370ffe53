/* man_page.c - the man page, from the tables of commands and options. */
#include "tools/cli/help.h"

#include <string.h>

static const char man_ending[] =
    ".SH ENVIRONMENT\n"
    ".TP\n.B GLEANER_OPTIONS\nCollector options, as key=value:key=value.\n"
    ".TP\n.B GLEANER_ROOT_PID\nThe process that owns the file names without %p. Set by gleaner.\n"
    ".TP\n.B LD_PRELOAD\nNaming libgleaner.so here is a complete way to use the collector.\n"
    ".TP\n.B NO_COLOR\nTurns colour off.\n"
    ".SH EXIT STATUS\n"
    "A command that starts a program exits as the program did, except:\n"
    ".TP\n.B 1\nAn error.\n"
    ".TP\n.B 2\nA bad flag or option, or a program that cannot be preloaded into.\n"
    ".TP\n.B 23\nLeaks were found.\n"
    ".TP\n.B 24\nThe audit found a false verdict.\n"
    ".TP\n.B 25\nThe audit reached no verdict.\n"
    ".TP\n.B 126, 127\nThe program cannot be executed, or was not found.\n"
    ".SH SEE ALSO\n"
    ".BR ld.so (8),\nand the pages installed under share/doc/gleaner.\n";

/* Ends the line, and starts a paragraph at each inner newline. */
static void put_roff(FILE *out, const char *text, size_t length)
{
    fputs("\\&", out);
    for (size_t i = 0; i < length; i++) {
        if (text[i] == '\n')
            fputs("\n.PP\n\\&", out);
        else if (text[i] == '\\')
            fputs("\\e", out);
        else
            fprintf(out, "%s%c", text[i] == '-' ? "\\" : "", text[i]);
    }
    fputc('\n', out);
}

static void put_roff_text(FILE *out, const char *text)
{
    put_roff(out, text, strlen(text));
}

static void put_roff_entry(FILE *out, const struct help_entry *entry)
{
    fputs(".TP\n.B ", out);
    put_roff_text(out, entry->spelling);
    put_roff_text(out, entry->text);
}

void help_man_page(FILE *out)
{
    fputs(".TH GLEANER 1 \"\" \"gleaner " GLEANER_VERSION "\"\n.nh\n.ad l\n"
          ".SH NAME\ngleaner \\- garbage collector for unmodified programs\n.SH SYNOPSIS\n",
          out);
    const struct command *command = NULL;
    for (size_t i = 0; (command = command_at(i)) != NULL; i++) {
        for (const char *form = command->usage; *form != '\0'; form += *form == '\n') {
            size_t length = strcspn(form, "\n");
            fprintf(out, ".br\n.B gleaner %s\n", command->name);
            put_roff(out, form, length);
            form += length;
        }
    }
    fputs(".SH DESCRIPTION\n", out);
    put_roff_text(out, help_introduction);
    fputs(".SH COMMANDS\n", out);
    for (size_t i = 0; (command = command_at(i)) != NULL; i++) {
        fprintf(out, ".SS %s\n", command->name);
        put_roff_text(out, command->description);
        help_visit_flags(out, command, put_roff_entry);
    }
    fputs(".SH COLLECTOR OPTIONS\n", out);
    put_roff_text(out, help_option_syntax);
    help_visit_options(out, put_roff_entry);
    fputs(man_ending, out);
}
