#include "tools/doctor/doctor.h"

#include "tools/io/terminal.h"

#include <stdlib.h>

void findings_add(struct findings *findings, const char *subject, enum health health,
                  const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *detail = vtext_of(format, arguments);
    va_end(arguments);
    findings->items =
        must(reallocarray(findings->items, findings->count + 1, sizeof(struct finding)));
    findings->items[findings->count++] =
        (struct finding){findings->section, subject, health, detail};
}
