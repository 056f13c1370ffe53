/* problem.h - why something could not be done, for callers that decide whether to go on. */
#ifndef TOOLS_IO_PROBLEM_H
#define TOOLS_IO_PROBLEM_H

#include <stdbool.h>

/* One line, without control characters, so it is safe to print whatever it quotes. */
struct problem {
    char text[512];
};

/* Sets the text, which the arguments may quote, and returns false. */
bool complain(struct problem *problem, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

#endif
