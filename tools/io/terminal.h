/* terminal.h - errors, exit statuses, progress and colour. */
#ifndef TOOLS_IO_TERMINAL_H
#define TOOLS_IO_TERMINAL_H

#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

enum exit_status {
    EXIT_ERROR = 1,
    EXIT_USAGE = 2,
    EXIT_LEAKS = 23,
    EXIT_UNSAFE = 24,
    EXIT_NO_VERDICT = 25,
    EXIT_CANNOT_RUN = 126,
    EXIT_NOT_FOUND = 127,
};

/* "gleaner: " and one line on stderr. */
void notice(const char *format, ...) __attribute__((format(printf, 1, 2)));
void vnotice(const char *format, va_list arguments) __attribute__((format(printf, 1, 0)));
_Noreturn void fail(int status, const char *format, ...) __attribute__((format(printf, 2, 3)));

_Noreturn void out_of_memory(void);

/* Returns `memory`, or fails if it is NULL: must(calloc(...)). */
void *must(void *memory) __attribute__((returns_nonnull));

/* A formatted string for the caller to free. */
char *text_of(const char *format, ...) __attribute__((format(printf, 1, 2), returns_nonnull));
char *vtext_of(const char *format, va_list arguments)
    __attribute__((format(printf, 1, 0), returns_nonnull));

/* Grows *list, a malloc'ed string or NULL. The separator goes between items. */
void list_append(char **list, const char *separator, const char *item);

/* Writes text that came from the user's program, with its control characters escaped. */
void put_untrusted(FILE *stream, const char *text);

/* Replaces the status line on stderr, if that is a terminal. */
void progress(const char *format, ...) __attribute__((format(printf, 1, 2)));
void progress_clear(void);

enum colour { COLOUR_RESET, COLOUR_BOLD, COLOUR_DIM, COLOUR_RED, COLOUR_GREEN, COLOUR_YELLOW };

/* An escape sequence; "" unless `stream` is a terminal and NO_COLOR is unset or empty. */
const char *colour(FILE *stream, enum colour colour);

#endif
