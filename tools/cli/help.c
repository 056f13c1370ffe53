#include "tools/cli/help.h"

#include "tools/io/terminal.h"

#include <stdlib.h>
#include <string.h>

enum { WIDTH = 80, ENTRY_INDENT = 6 };

const char help_introduction[] =
    "gleaner is a garbage collector for unmodified programs. It gives back the memory that a "
    "program leaks, keeping the contents on disk in case they are wanted after all. It also "
    "finds leaks in a running process, and measures what collection would cost.";

const char help_option_syntax[] =
    "Each option is also read from GLEANER_OPTIONS=key=value:key=value; flags win. Sizes are "
    "written as 512M, 512MiB or 1.5g, and times as 500us, 30s or 2m. In a file name, %p is the "
    "pid, "
    "%e the program's name and %t a number that grows at each exec; without %p, descendants of the "
    "started process add .PID.";

static void put_wrapped(FILE *out, int indent, const char *text)
{
    int column = 0;
    while (*text != '\0') {
        int length = (int)strcspn(text, " \n");
        if (column > 0 && column + 1 + length > WIDTH) {
            fputc('\n', out);
            column = 0;
        }
        column += fprintf(out, "%*s%.*s", column == 0 ? indent : 1, "", length, text);
        text += length;
        if (*text == '\n' && text[1] != '\0') {
            fputs("\n\n", out);
            column = 0;
        }
        text += strspn(text, " \n");
    }
    fputc('\n', out);
}

static void put_entry(FILE *out, const struct help_entry *entry)
{
    fprintf(out, "  %s%s%s\n", colour(out, COLOUR_BOLD), entry->spelling,
            colour(out, COLOUR_RESET));
    put_wrapped(out, ENTRY_INDENT, entry->text);
}

static void offer(FILE *out, help_visitor *visit, struct help_entry entry)
{
    visit(out, &entry);
    free(entry.spelling);
    free(entry.text);
}

static char *flag_spelling(const struct flag *flag)
{
    if (flag->value == NULL)
        return text_of("--%s", flag->name);
    if (flag->value[0] == '[')
        return text_of("--%s[=%s", flag->name, flag->value + 1);
    return text_of("--%s=%s", flag->name, flag->value);
}

void help_visit_flags(FILE *out, const struct command *command, help_visitor *visit)
{
    for (const struct flag *flag = command->flags; flag != NULL && flag->name != NULL; flag++)
        offer(out, visit, (struct help_entry){flag_spelling(flag), text_of("%s", flag->help)});
    const char *formats = command_formats(command);
    if (formats == NULL)
        return;
    int first = (int)strcspn(formats, "|");
    offer(out, visit,
          (struct help_entry){text_of("--format=%s", formats),
                              text_of("The report's format. Default: %.*s.", first, formats)});
    offer(out, visit,
          (struct help_entry){text_of("-o FILE, --output=FILE"),
                              text_of("Where the report goes; - is stdout. Default: %s.",
                                      command->starts_program
                                          ? "stderr when a program is started, else stdout"
                                          : "stdout")});
}

static char *option_spelling(const struct gl_option *option)
{
    static const char *const placeholders[] = {
        [GL_OPTION_NUMBER] = "N",
        [GL_OPTION_PERCENT] = "PERCENT",
        [GL_OPTION_SIZE] = "SIZE",
        [GL_OPTION_TIME] = "TIME",
        [GL_OPTION_SECONDS] = "TIME",
        [GL_OPTION_PATH] = "FILE",
        [GL_OPTION_DIRECTORY] = "DIRECTORY",
    };
    const char *placeholder = placeholders[option->kind];
    char *spelling = text_of("--%s=%s", option->key, placeholder != NULL ? placeholder : "");
    if (option->kind == GL_OPTION_DIRECTORY) /* Its only word is the default, not a choice. */
        return spelling;
    for (const struct gl_option_word *word = option->words; word->text != NULL; word++)
        list_append(&spelling, placeholder == NULL && word == option->words ? "" : "|", word->text);
    return spelling;
}

void help_visit_options(FILE *out, help_visitor *visit)
{
    for (const struct gl_option *option = gl_option_table; option->key != NULL; option++)
        offer(out, visit,
              (struct help_entry){option_spelling(option),
                                  text_of("%s Default: %s.", option->help, option->preset)});
}

static void put_options(FILE *out)
{
    fputs("\nCollector options:\n", out);
    help_visit_options(out, put_entry);
    fputc('\n', out);
    put_wrapped(out, 0, help_option_syntax);
}

void help_overview(FILE *out)
{
    fputs("Usage: gleaner COMMAND [FLAG]... [-- CMD [ARG]...]\n"
          "       gleaner COMMAND --help\n"
          "       gleaner --version\n\n",
          out);
    put_wrapped(out, 0, help_introduction);
    fputs("\nCommands:\n", out);
    const struct command *command = NULL;
    for (size_t i = 0; (command = command_at(i)) != NULL; i++)
        fprintf(out, "  %s%-8s%s %s\n", colour(out, COLOUR_BOLD), command->name,
                colour(out, COLOUR_RESET), command->summary);
    put_options(out);
}

void help_command(FILE *out, const struct command *command)
{
    for (const char *form = command->usage; *form != '\0'; form += *form == '\n') {
        int length = (int)strcspn(form, "\n");
        fprintf(out, "%-6s gleaner %s %.*s\n", form == command->usage ? "Usage:" : "",
                command->name, length, form);
        form += length;
    }
    fputc('\n', out);
    put_wrapped(out, 0, command->description);
    if (command->flags != NULL || command_formats(command) != NULL)
        fputs("\nFlags:\n", out);
    help_visit_flags(out, command, put_entry);
    if (command_takes_options(command))
        put_options(out);
}
