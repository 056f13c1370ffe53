#include "tools/formats/write.h"
#include "tools/io/terminal.h"
#include "tools/report/phrases.h"

#include <stdlib.h>
#include <string.h>

/* The format has no escapes, so a separator inside a name is spelled out. */
static void put_name(FILE *stream, const struct frame *frame)
{
    char *name = frame_name(frame);
    for (char *rest = name; rest != NULL;) {
        put_untrusted(stream, strsep(&rest, ";"));
        if (rest != NULL)
            fputs("\\x3b", stream);
    }
    free(name);
}

static void put_line(FILE *stream, const struct report_entry *entry, int64_t weight)
{
    if (entry->stack->depth == 0)
        fprintf(stream, "[%s]", stackless_phrase(entry).text);
    for (size_t depth = entry->stack->depth; depth > 0; depth--) {
        put_name(stream, entry->stack->frames[depth - 1]);
        if (depth > 1)
            fputc(';', stream);
    }
    fprintf(stream, " %ld\n", weight);
}

void write_folded(FILE *stream, const struct report *report)
{
    for (size_t i = 0; i < report->entry_count; i++) {
        int64_t weight = figures_measure(&report->entries[i]->figures, report->order);
        if (weight > 0)
            put_line(stream, report->entries[i], weight);
    }
    /* The format has no sections either, so these get an outermost frame of their own. */
    for (size_t i = 0; i < report->in_use_count; i++) {
        int64_t weight = figures_measure(&report->in_use[i]->figures, report->order);
        fputs("[seen in use, not leaked];", stream);
        put_line(stream, report->in_use[i], weight > 0 ? weight : 0);
    }
}
