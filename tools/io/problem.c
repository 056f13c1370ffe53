#include "tools/io/problem.h"

#include "tools/io/terminal.h"

#include <stdarg.h>

bool complain(struct problem *problem, const char *format, ...)
{
    char line[sizeof problem->text];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);

    *problem = (struct problem){{0}};
    FILE *stream = must(fmemopen(problem->text, sizeof problem->text - 1, "w"));
    put_untrusted(stream, line);
    fclose(stream);
    return false;
}
