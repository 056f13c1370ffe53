#include "tools/formats/write.h"
#include "tools/io/terminal.h"
#include "tools/report/phrases.h"

#include <stdlib.h>

static void put_and_free(FILE *stream, char *untrusted)
{
    put_untrusted(stream, untrusted);
    free(untrusted);
}

static void put_frame(FILE *stream, size_t number, const struct frame *frame)
{
    fprintf(stream, "    #%-2zu ", number);
    put_and_free(stream, frame_name(frame));
    fputs(colour(stream, COLOUR_DIM), stream);
    if (frame->line > 0)
        put_and_free(stream, text_of("  %s:%u", frame->file, frame->line));
    else if (*frame->function != '\0' && *frame->module != '\0')
        put_and_free(stream, text_of("  %s+0x%lx", frame->module, frame->offset));
    else if (*frame->module != '\0')
        put_and_free(stream, text_of("  %s", frame->module));
    fprintf(stream, "%s%s\n", frame->inlined ? " (inlined)" : "", colour(stream, COLOUR_RESET));
}

void write_stack_text(FILE *stream, const struct report_entry *entry)
{
    for (size_t i = 0; i < entry->stack->depth; i++)
        put_frame(stream, i, entry->stack->frames[i]);
    if (entry->stack->depth == 0)
        fprintf(stream, "    (%s)\n", stackless_phrase(entry).text);
    else if (entry->stack->truncated)
        fputs("    (outer frames were not recorded)\n", stream);
}

static void put_title(FILE *stream, const struct report *report, const struct report_entry *entry)
{
    static const char *const leak_titles[LEAK_KINDS] = {"Direct leak of ", "Indirect leak of ",
                                                        "Leaked cycle of ", "Reclaimed leak of ",
                                                        "Parked leak of "};
    const struct figures *figures = &entry->figures;
    fprintf(stream, "\n%s%s%s%s%s", colour(stream, COLOUR_BOLD),
            report->kind == REPORT_LEAKS ? leak_titles[entry->kind] : "",
            amount_phrase(figures->amount).text, colour(stream, COLOUR_RESET),
            figures->estimated ? ", estimated" : "");
    if (report->has_previous)
        fprintf(stream, " (%s%s%s)",
                figures_measure(figures, BY_GROWTH) > 0 ? colour(stream, COLOUR_RED) : "",
                change_phrase(figures).text, colour(stream, COLOUR_RESET));
    if (report->kind == REPORT_ALLOCS && figures->amount.blocks > 0)
        fprintf(stream, "; %s (%.0f%%) died young", grouped(figures->young.blocks).text,
                100 * (double)figures->young.blocks / (double)figures->amount.blocks);
    fputc('\n', stream);
}

static void put_entry(FILE *stream, const struct report *report, const struct report_entry *entry)
{
    if (entry->in_use) {
        fprintf(stream, "\n%s", colour(stream, COLOUR_BOLD));
        put_and_free(stream, in_use_title(entry));
        fprintf(stream, "%s\n", colour(stream, COLOUR_RESET));
    } else {
        put_title(stream, report, entry);
    }
    if (entry->owner != NULL && entry->owner->depth > 0) {
        fprintf(stream, "    held by %s from ", entry->in_use ? "blocks" : "the leak");
        put_and_free(stream, frame_label(stack_site(entry->owner)));
        fputc('\n', stream);
    }
    for (size_t i = 0; i < entry->held_by.count; i++) {
        fputs(i == 0 ? "    held by " : " -> ", stream);
        put_untrusted(stream, entry->held_by.items[i]);
    }
    if (entry->held_by.count > 0)
        fputc('\n', stream);
    write_stack_text(stream, entry);
}

/* Returns how many it showed. */
static size_t put_entries(FILE *stream, const struct report *report,
                          struct report_entry *const *entries, size_t count)
{
    size_t shown = report->top > 0 && report->top < count ? report->top : count;
    for (size_t i = 0; i < shown; i++)
        put_entry(stream, report, entries[i]);
    struct gl_amount rest = {0};
    for (size_t i = shown; i < count; i++)
        amount_add(&rest, entries[i]->figures.amount);
    if (shown < count)
        fprintf(stream, "\nNot shown: %s from %s; --top=0 shows all.\n", amount_phrase(rest).text,
                counted(count - shown, "more stack").text);
    return shown;
}

static void put_suppressions(FILE *stream, const struct report *report)
{
    fprintf(stream, "\nSuppressions used:\n%12s %15s  %s\n", "blocks", "bytes", "pattern");
    for (size_t i = 0; i < report->suppressed_count; i++) {
        const struct suppression_use *use = &report->suppressed[i];
        fprintf(stream, "%12s %15s  ", grouped(use->amount.blocks).text,
                grouped(use->amount.bytes).text);
        put_untrusted(stream, use->pattern);
        fputc('\n', stream);
    }
}

static void put_headline(FILE *stream, const struct report *report)
{
    fputs(colour(stream, COLOUR_BOLD), stream);
    put_and_free(stream, report_headline(report));
    fprintf(stream, "%s\n", colour(stream, COLOUR_RESET));
}

void write_text(FILE *stream, const struct report *report)
{
    enum { ENTRIES_ON_A_SCREEN = 4 };
    put_headline(stream, report);
    char **notes = report_notes(report);
    for (char **note = notes; *note != NULL; note++) {
        put_untrusted(stream, *note);
        fputc('\n', stream);
    }
    notes_free(notes);

    size_t shown = put_entries(stream, report, report->entries, report->entry_count);
    if (report->in_use_count > 0) {
        fprintf(stream, "\n%sSeen in use%s\n%s\n", colour(stream, COLOUR_BOLD),
                colour(stream, COLOUR_RESET), in_use_reason);
        shown += put_entries(stream, report, report->in_use, report->in_use_count);
    }
    if (report->suppressed_count > 0)
        put_suppressions(stream, report);
    if (shown > ENTRIES_ON_A_SCREEN) {
        fputs("\nSummary: ", stream);
        put_headline(stream, report);
    }
}
