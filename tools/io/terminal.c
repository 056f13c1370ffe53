#include "tools/io/terminal.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static bool progress_shown;

static bool is_capable_terminal(FILE *stream)
{
    const char *type = getenv("TERM");
    return isatty(fileno(stream)) && (type == NULL || strcmp(type, "dumb") != 0);
}

void vnotice(const char *format, va_list arguments)
{
    progress_clear();
    fputs("gleaner: ", stderr);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
}

void notice(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vnotice(format, arguments);
    va_end(arguments);
}

void fail(int status, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vnotice(format, arguments);
    va_end(arguments);
    exit(status);
}

void out_of_memory(void)
{
    fail(EXIT_ERROR, "out of memory");
}

void *must(void *memory)
{
    if (memory == NULL)
        out_of_memory();
    return memory;
}

char *vtext_of(const char *format, va_list arguments)
{
    char *text = NULL;
    return must(vasprintf(&text, format, arguments) < 0 ? NULL : text);
}

char *text_of(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = vtext_of(format, arguments);
    va_end(arguments);
    return text;
}

void list_append(char **list, const char *separator, const char *item)
{
    char *longer = *list != NULL ? text_of("%s%s%s", *list, separator, item) : text_of("%s", item);
    free(*list);
    *list = longer;
}

void put_untrusted(FILE *stream, const char *text)
{
    for (const unsigned char *at = (const unsigned char *)text; *at != '\0'; at++) {
        bool c1_control = at[0] == 0xc2 && at[1] >= 0x80 && at[1] <= 0x9f;
        if (c1_control)
            fprintf(stream, "\\u%04x", *++at);
        else if (*at < ' ' || *at == 0x7f)
            fprintf(stream, "\\x%02x", *at);
        else
            fputc(*at, stream);
    }
}

void progress(const char *format, ...)
{
    if (!is_capable_terminal(stderr))
        return;
    va_list arguments;
    va_start(arguments, format);
    fputs("\r\033[K", stderr);
    vfprintf(stderr, format, arguments);
    va_end(arguments);
    progress_shown = true;
}

void progress_clear(void)
{
    if (progress_shown)
        fputs("\r\033[K", stderr);
    progress_shown = false;
}

const char *colour(FILE *stream, enum colour colour)
{
    static const char *const sequences[] = {
        [COLOUR_RESET] = "\033[0m", [COLOUR_BOLD] = "\033[1m",   [COLOUR_DIM] = "\033[2m",
        [COLOUR_RED] = "\033[31m",  [COLOUR_GREEN] = "\033[32m", [COLOUR_YELLOW] = "\033[33m",
    };
    const char *refusal = getenv("NO_COLOR");
    bool refused = refusal != NULL && *refusal != '\0';
    return !refused && is_capable_terminal(stream) ? sequences[colour] : "";
}
