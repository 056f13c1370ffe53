/* terminal.h - errors, progress, colour and where a report goes. */
#ifndef TOOLS_TERMINAL_H
#define TOOLS_TERMINAL_H

#include "tools/command.h"

#include <stdint.h>
#include <stdio.h>

/* "gleaner: " and one line on stderr. */
void notice(const char *format, ...) __attribute__((format(printf, 1, 2)));
_Noreturn void fail(int status, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Returns `memory`, or fails if it is NULL: must(calloc(...)). */
void *must(void *memory) __attribute__((returns_nonnull));

/* A formatted string for the caller to free. */
char *text_of(const char *format, ...) __attribute__((format(printf, 1, 2), returns_nonnull));

/* Writes text that came from the user's program, with its control characters escaped. */
void put_untrusted(FILE *stream, const char *text);

/* Replaces the status line on stderr, if that is a terminal. */
void progress(const char *format, ...) __attribute__((format(printf, 1, 2)));
void progress_clear(void);

enum colour { COLOUR_RESET, COLOUR_BOLD, COLOUR_DIM, COLOUR_RED, COLOUR_GREEN, COLOUR_YELLOW };

/* An escape sequence; "" unless `stream` is a terminal and NO_COLOR is unset or empty. */
const char *colour(FILE *stream, enum colour colour);

/* The -o file ("-" is stdout); without one, stderr when the command wraps a program and stdout
 * otherwise. Open it before the program starts, so that a bad path fails at once. */
FILE *output_open(const struct arguments *arguments);

/* Fails if any write did. */
void output_close(FILE *stream);

#endif
