#include "tools/cli/arguments.h"

#include "scan/options/option_table.h"
#include "tools/cli/help.h"
#include "tools/io/terminal.h"
#include "tools/launch/settings.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

struct parser {
    struct arguments *arguments;
    char **next; /* the unread words */
    char *options;
};

/* The value after '=', or else the next word. */
static const char *take_value(struct parser *parser, const char *name, const char *attached)
{
    if (attached != NULL)
        return attached;
    if (*parser->next == NULL || strcmp(*parser->next, "--") == 0)
        usage_error(parser->arguments, "--%s needs a value", name);
    return *parser->next++;
}

static int flag_index(const struct command *command, const char *name)
{
    for (int i = 0; command->flags != NULL && i < FLAGS_MAX && command->flags[i].name != NULL; i++)
        if (strcmp(command->flags[i].name, name) == 0)
            return i;
    return -1;
}

static void read_own_flag(struct parser *parser, int index, const char *attached)
{
    const struct flag *flag = &parser->arguments->command->flags[index];
    if (flag->value == NULL && attached != NULL)
        usage_error(parser->arguments, "--%s takes no value", flag->name);
    bool bare = attached == NULL && (flag->value == NULL || flag->value[0] == '[');
    struct arguments *arguments = parser->arguments;
    if (arguments->given_count == GIVEN_FLAGS_MAX)
        usage_error(arguments, "more than %d flags", GIVEN_FLAGS_MAX);
    arguments->given[arguments->given_count++] =
        (struct given_flag){index, bare ? "" : take_value(parser, flag->name, attached)};
}

static void read_format(struct parser *parser, const char *format)
{
    const char *formats = command_formats(parser->arguments->command);
    for (const char *known = formats; *known != '\0'; known += *known == '|') {
        size_t length = strcspn(known, "|");
        if (strlen(format) == length && strncmp(known, format, length) == 0) {
            parser->arguments->format = format;
            return;
        }
        known += length;
    }
    usage_error(parser->arguments, "bad value '%s' for --format: expected %s", format, formats);
}

static void read_option(struct parser *parser, const char *name, const char *attached)
{
    const struct gl_option *option = gl_option_find(name, strlen(name));
    const char *value = attached;
    if (value == NULL && option != NULL)
        value = option->kind == GL_OPTION_SWITCH ? "1" : take_value(parser, name, NULL);
    if (option == NULL && name[strcspn(name, ":\n")] != '\0')
        usage_error(parser->arguments, "unknown flag '--%s'", name);
    settings_append_value(&parser->options, name, value != NULL ? value : "");

    struct gl_options options;
    char error[512];
    gl_options_default(&options);
    if (!gl_options_parse(&options, parser->options, error, sizeof(error)))
        usage_error(parser->arguments, "%s", error);
}

static void read_long_flag(struct parser *parser, const char *word)
{
    const struct command *command = parser->arguments->command;
    size_t length = strcspn(word, "=");
    char *name = must(strndup(word, length));
    const char *attached = word[length] == '=' ? word + length + 1 : NULL;
    int index = flag_index(command, name);
    if (index >= 0)
        read_own_flag(parser, index, attached);
    else if (command_formats(command) != NULL && strcmp(name, "format") == 0)
        read_format(parser, take_value(parser, name, attached));
    else if (command_formats(command) != NULL && strcmp(name, "output") == 0)
        parser->arguments->output = take_value(parser, name, attached);
    else if (command_takes_options(command))
        read_option(parser, name, attached);
    else
        usage_error(parser->arguments, "unknown flag '--%s'", name);
    free(name);
}

static void read_flag(struct parser *parser, const char *word)
{
    const struct command *command = parser->arguments->command;
    if (strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0) {
        help_command(stdout, command);
        output_close(stdout);
        exit(EXIT_SUCCESS);
    }
    if (word[1] == '-')
        read_long_flag(parser, word + 2);
    else if (word[1] == 'o' && command_formats(command) != NULL)
        parser->arguments->output = take_value(parser, "output", word[2] != '\0' ? word + 2 : NULL);
    else
        usage_error(parser->arguments, "unknown flag '%s'", word);
}

static bool is_number(const char *word)
{
    return *word != '\0' && word[strspn(word, "0123456789")] == '\0';
}

void arguments_parse(struct arguments *arguments, int argc, char **argv)
{
    const struct command *command = command_named(argv[0]);
    if (command == NULL)
        fail(EXIT_USAGE, "unknown command '%s'", argv[0]);
    *arguments = (struct arguments){.command = command};
    struct parser parser = {.arguments = arguments, .next = argv + 1};
    bool flags_ended = false;
    while (parser.next < argv + argc && arguments->program == NULL) {
        char *word = *parser.next++;
        if (!flags_ended && strcmp(word, "--") == 0)
            flags_ended = true;
        else if (!flags_ended && word[0] == '-' && word[1] != '\0')
            read_flag(&parser, word);
        else if (command->starts_program &&
                 (flags_ended || !(command->needs_dashes || is_number(word))))
            arguments->program = parser.next - 1;
        else if (arguments->operand_count == OPERANDS_MAX)
            usage_error(arguments, "more than %d operands", OPERANDS_MAX);
        else
            arguments->operands[arguments->operand_count++] = word;
    }
    if (arguments->program != NULL && arguments->operand_count > 0)
        usage_error(arguments, "unexpected '%s' before the command", arguments->operands[0]);
    arguments->options = parser.options != NULL ? parser.options : "";
    const char *formats = command_formats(command);
    if (arguments->format == NULL && formats != NULL)
        arguments->format = must(strndup(formats, strcspn(formats, "|")));
}

const char *arguments_flag(const struct arguments *arguments, const char *name)
{
    int index = flag_index(arguments->command, name);
    for (size_t i = arguments->given_count; i-- > 0;)
        if (arguments->given[i].index == index)
            return arguments->given[i].value;
    return NULL;
}

const char *arguments_nth_flag(const struct arguments *arguments, const char *name, size_t n)
{
    int index = flag_index(arguments->command, name);
    for (size_t i = 0; i < arguments->given_count; i++)
        if (arguments->given[i].index == index && n-- == 0)
            return arguments->given[i].value;
    return NULL;
}

long arguments_number(const struct arguments *arguments, const char *name, long limit,
                      long otherwise)
{
    const char *text = arguments_flag(arguments, name);
    if (text == NULL)
        return otherwise;
    char *end = NULL;
    long number = strtol(text, &end, 10);
    if (end == text || *end != '\0' || number < 0 || number > limit)
        usage_error(arguments, "bad value '%s' for --%s: expected 0 to %ld", text, name, limit);
    return number;
}

pid_t arguments_pid(const struct arguments *arguments)
{
    if (arguments->operand_count != 1)
        usage_error(arguments, "expected one process id");
    char *end = NULL;
    long pid = strtol(arguments->operands[0], &end, 10);
    if (*end != '\0' || pid <= 0 || pid > INT_MAX)
        usage_error(arguments, "'%s' is not a process id", arguments->operands[0]);
    return (pid_t)pid;
}

void usage_error(const struct arguments *arguments, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    vnotice(format, values);
    va_end(values);
    fprintf(stderr, "Try 'gleaner %s --help'.\n", arguments->command->name);
    exit(EXIT_USAGE);
}

FILE *output_open(const struct arguments *arguments)
{
    if (arguments->output == NULL)
        return arguments->program != NULL ? stderr : stdout;
    if (strcmp(arguments->output, "-") == 0)
        return stdout;
    FILE *stream = fopen(arguments->output, "we");
    if (stream == NULL)
        fail(EXIT_ERROR, "cannot write %s: %s", arguments->output, strerror(errno));
    return stream;
}

void output_close(FILE *stream)
{
    bool failed = ferror(stream) != 0;
    failed |= (stream == stdout || stream == stderr ? fflush(stream) : fclose(stream)) != 0;
    if (failed)
        fail(EXIT_ERROR, "cannot write the report: %s", strerror(errno));
}
