#include "tools/formats/write.h"
#include "tools/io/terminal.h"
#include "tools/report/frames.h"
#include "tools/report/phrases.h"
#include "tools/report/tables.h"

#include <stdlib.h>

static void put_and_free(FILE *stream, char *untrusted)
{
    put_untrusted(stream, untrusted);
    free(untrusted);
}

/* `callee` is the library function that it called, if that has been folded away. */
static void put_frame(FILE *stream, size_t number, const struct frame *frame, bool unfolded,
                      const struct frame *callee)
{
    fprintf(stream, "    #%-2zu ", number);
    put_and_free(stream, unfolded ? frame_name(frame) : frame_short_name(frame));
    fputs(colour(stream, COLOUR_DIM), stream);
    if (frame->line > 0)
        put_and_free(stream, text_of("  %s:%u", frame->file, frame->line));
    else if (*frame->function != '\0' && *frame->module != '\0')
        put_and_free(stream, text_of("  %s+0x%lx", frame->module, frame->offset));
    else if (*frame->module != '\0')
        put_and_free(stream, text_of("  %s", frame->module));
    fputs(frame->inlined ? " (inlined)" : "", stream);
    if (callee != NULL) {
        fputs("\n        in its call of ", stream);
        put_and_free(stream, frame_short_name(callee));
    }
    fprintf(stream, "%s\n", colour(stream, COLOUR_RESET));
}

static void put_stack(FILE *stream, const struct report_entry *entry, bool unfolded)
{
    const struct stack *stack = entry->stack;
    if (stack->inferred && stack->depth > 0) {
        fputs("    no stack; ", stream);
        put_and_free(stream,
                     unfolded ? frame_name(stack->frames[0]) : frame_short_name(stack->frames[0]));
        fputc('\n', stream);
        return;
    }
    size_t first = unfolded ? 0 : stack_library_depth(stack);
    bool folding = !unfolded && stack->depth > 0 && !frame_is_library(stack->frames[first]);
    size_t folded = 0; /* those left at the end only start the process or the thread */
    for (size_t i = first; i < stack->depth; i++) {
        if (folding && frame_is_library(stack->frames[i])) {
            folded++;
            continue;
        }
        if (folded > 0)
            fprintf(stream, "        (%s)\n", counted(folded, "standard-library frame").text);
        folded = 0;
        bool calls_library = i == first && first > stack_new_depth(stack);
        put_frame(stream, i, stack->frames[i], unfolded,
                  calls_library ? stack->frames[i - 1] : NULL);
    }
    if (stack->depth == 0)
        fprintf(stream, "    (%s)\n", stackless_phrase(entry).text);
    else if (stack->truncated)
        fputs("    (outer frames were not recorded)\n", stream);
}

void write_stack_text(FILE *stream, const struct report_entry *entry)
{
    put_stack(stream, entry, false);
}

static void put_title(FILE *stream, const struct report *report, const struct bug *bug)
{
    const struct figures *figures = &bug->total;
    struct phrase title = report->kind == REPORT_LEAKS
                              ? leak_phrase(bug->root->kind, figures->amount)
                              : amount_phrase(figures->amount);
    fprintf(stream, "%s%s%s%s", colour(stream, COLOUR_BOLD), title.text,
            colour(stream, COLOUR_RESET), figures->estimated ? ", estimated" : "");
    if (report->has_previous)
        fprintf(stream, " (%s%s%s)",
                figures_measure(figures, BY_GROWTH) > 0 ? colour(stream, COLOUR_RED) : "",
                change_phrase(figures).text, colour(stream, COLOUR_RESET));
    if (report->kind == REPORT_ALLOCS && figures->amount.blocks > 0)
        fprintf(stream, "; %s (%.0f%%) died young", grouped(figures->young.blocks).text,
                100 * (double)figures->young.blocks / (double)figures->amount.blocks);
    fputc('\n', stream);
}

static void put_holdings(FILE *stream, const struct bug *bug)
{
    enum { SHOWN_MAX = 5 };
    fprintf(stream, "    %s %s, holding\n",
            bug->root->stack->inferred ? "These are" : "This stack allocated",
            amount_phrase(bug->own.amount).text);
    struct gl_amount rest = {0};
    for (size_t i = 0; i < bug->holding_count; i++) {
        if (i >= SHOWN_MAX) {
            amount_add(&rest, bug->holdings[i].figures.amount);
            continue;
        }
        fputs("        ", stream);
        put_and_free(stream, holding_phrase(&bug->holdings[i]));
        fputc('\n', stream);
    }
    if (bug->holding_count > SHOWN_MAX)
        fprintf(stream, "        %s from %s; --unfold shows all\n", amount_phrase(rest).text,
                counted(bug->holding_count - SHOWN_MAX, "more line").text);
}

void write_bug_text(FILE *stream, const struct report *report, const struct bug *bug)
{
    const struct report_entry *entry = bug->root;
    if (entry->in_use || entry->is_resource) {
        fputs(colour(stream, COLOUR_BOLD), stream);
        put_and_free(stream, entry->in_use ? in_use_title(entry) : resource_title(report, entry));
        fprintf(stream, "%s\n", colour(stream, COLOUR_RESET));
    } else {
        put_title(stream, report, bug);
    }
    char *shares = shares_phrase(report, entry);
    if (shares != NULL) {
        fputs("    ", stream);
        put_and_free(stream, shares);
        fputc('\n', stream);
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
    put_stack(stream, entry, report->unfolded);
    if (bug->holding_count > 0)
        put_holdings(stream, bug);
}

/* Returns how many it showed. */
static size_t put_entries(FILE *stream, const struct report *report,
                          struct report_entry *const *entries, size_t count)
{
    struct bugs bugs = bugs_of(report, entries, count);
    size_t shown = report->top > 0 && report->top < bugs.count ? report->top : bugs.count;
    for (size_t i = 0; i < shown; i++) {
        fputc('\n', stream);
        write_bug_text(stream, report, &bugs.items[i]);
    }
    struct gl_amount rest = {0};
    for (size_t i = shown; i < bugs.count; i++)
        amount_add(&rest, bugs.items[i].total.amount);
    if (shown < bugs.count)
        fprintf(stream, "\nNot shown: %s from %s; --top=0 shows all.\n", amount_phrase(rest).text,
                counted(bugs.count - shown, "more stack").text);
    bugs_free(&bugs);
    return shown;
}

static void put_tables(FILE *stream, const struct report *report)
{
    json_t *tables = report_tables(report, report->all_processes);
    tables_put(stream, tables);
    json_decref(tables);
}

static size_t put_resources(FILE *stream, const struct report *report)
{
    for (size_t i = 0; i < report->resource_count; i++) {
        fputc('\n', stream);
        write_bug_text(stream, report, &(struct bug){.root = report->resources[i]});
    }
    return report->resource_count;
}

char *report_appendix(const struct report *report, bool with_resources)
{
    char *text = NULL;
    size_t size = 0;
    FILE *memory = must(open_memstream(&text, &size));
    put_tables(memory, report);
    if (with_resources)
        put_resources(memory, report);
    fclose(memory);
    return text;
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
    put_tables(stream, report);

    size_t shown = put_entries(stream, report, report->entries, report->entry_count);
    shown += put_resources(stream, report);
    if (report->in_use_count > 0) {
        fprintf(stream, "\n%sSeen in use%s\n%s\n", colour(stream, COLOUR_BOLD),
                colour(stream, COLOUR_RESET), in_use_reason);
        shown += put_entries(stream, report, report->in_use, report->in_use_count);
    }
    if (report->suppressed_count > 0 && !report->lsan.raw.hides_suppressions)
        put_suppressions(stream, report);
    if (shown > ENTRIES_ON_A_SCREEN) {
        fputs("\nSummary: ", stream);
        put_headline(stream, report);
    }
}
