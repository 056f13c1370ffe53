#include "tools/report/phrases.h"

#include "tools/io/terminal.h"
#include "tools/report/frames.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

__attribute__((format(printf, 1, 2))) static struct phrase phrase_of(const char *format, ...)
{
    struct phrase phrase;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(phrase.text, sizeof phrase.text, format, arguments);
    va_end(arguments);
    return phrase;
}

struct phrase grouped(uint64_t number)
{
    struct phrase groups = {""};
    for (; number >= 1000; number /= 1000)
        groups = phrase_of(",%03lu%s", number % 1000, groups.text);
    return phrase_of("%lu%s", number, groups.text);
}

struct phrase counted(uint64_t number, const char *singular)
{
    return phrase_of("%s %s%s", grouped(number).text, singular, number == 1 ? "" : "s");
}

struct phrase amount_phrase(struct gl_amount amount)
{
    return phrase_of("%s in %s", counted(amount.bytes, "byte").text,
                     counted(amount.blocks, "block").text);
}

static struct phrase difference(uint64_t now, uint64_t before, const char *unit)
{
    return now >= before ? phrase_of("+%s", counted(now - before, unit).text)
                         : phrase_of("-%s", counted(before - now, unit).text);
}

struct phrase change_phrase(const struct figures *figures)
{
    struct gl_amount now = figures->amount;
    struct gl_amount before = figures->previous;
    if (now.bytes == before.bytes && now.blocks == before.blocks)
        return phrase_of("no change");
    return phrase_of("%s, %s", difference(now.bytes, before.bytes, "byte").text,
                     difference(now.blocks, before.blocks, "block").text);
}

struct phrase stackless_phrase(const struct report_entry *entry)
{
    if (entry->slot_size == 0)
        return phrase_of("no stack");
    return phrase_of("no stack, %lu-byte slots", entry->slot_size);
}

char *frame_name(const struct frame *frame)
{
    if (*frame->function != '\0')
        return must(strdup(frame->function));
    if (*frame->module != '\0')
        return text_of("%s+0x%lx", basename(frame->module), frame->offset);
    return text_of("unknown code at 0x%lx", frame->offset);
}

char *frame_short_name(const struct frame *frame)
{
    return *frame->function != '\0' ? name_shortened(frame->function) : frame_name(frame);
}

char *frame_label(const struct frame *frame)
{
    char *name = frame_short_name(frame);
    if (frame->line == 0)
        return name;
    char *label = text_of("%s (%s:%u)", name, basename(frame->file), frame->line);
    free(name);
    return label;
}

char *entry_label(const struct report_entry *entry)
{
    const struct frame *site = stack_site(entry->stack);
    return site != NULL ? frame_label(site) : must(strdup(stackless_phrase(entry).text));
}

struct phrase leak_phrase(enum gl_leak_kind kind, struct gl_amount amount)
{
    static const char *const titles[LEAK_KINDS] = {"Direct leak", "Indirect leak", "Leaked cycle",
                                                   "Reclaimed leak", "Parked leak"};
    return phrase_of("%s of %s", titles[kind], amount_phrase(amount).text);
}

const char in_use_reason[] =
    "The program used these blocks after they had been parked, so it keeps pointers that no scan "
    "can see. What their stacks allocated, and what hangs from that, is not counted as leaked.";

char *in_use_title(const struct report_entry *entry)
{
    const struct figures *figures = &entry->figures;
    struct phrase used = amount_phrase(figures->used);
    const char *about = figures->estimated ? "about " : "";
    if (figures->used.blocks == 0)
        return text_of("Held by blocks in use: %s%s", about, amount_phrase(figures->amount).text);
    if (figures->amount.blocks > 0)
        return text_of("Used %s; not counted: %s%s", used.text, about,
                       amount_phrase(figures->amount).text);
    if (entry->stack->depth == 0)
        return text_of("Used %s; without a stack, any that remain still count as leaks", used.text);
    return text_of("Used %s; none is unreachable now", used.text);
}

char *report_headline(const struct report *report)
{
    static const char *const verbs[] = {"leaked", "holds", "allocated"};
    const char *program = *report->program != '\0' ? report->program : "the program";
    struct phrase pid =
        report->pid > 0 ? phrase_of(" (pid %lu)", report->pid) : (struct phrase){""};
    if (*report->turned_off != '\0')
        return text_of("%s%s was not checked, because of %s", program, pid.text,
                       report->turned_off);
    if (report->kind == REPORT_LEAKS && report->total.amount.blocks == 0)
        return text_of("%s%s has no leaks", program, pid.text);
    return text_of("%s%s %s %s%s", program, pid.text, verbs[report->kind],
                   report->total.estimated ? "about " : "",
                   amount_phrase(report->total.amount).text);
}

static size_t add_leak_notes(const struct report *report, char **notes)
{
    size_t count = 0;
    if (report->reclaimed.blocks > 0)
        notes[count++] = text_of("The collector has already reclaimed %s.",
                                 amount_phrase(report->reclaimed).text);
    struct gl_amount parked = report_amount_of(report, GL_LEAK_PARKED);
    if (parked.blocks > 0)
        notes[count++] = text_of("Parked in the store, and no longer in memory: %s.",
                                 amount_phrase(parked).text);
    struct figures in_use = report_in_use_total(report);
    if (in_use.amount.blocks > 0)
        notes[count++] =
            text_of("Not counted, since blocks from the same stacks were seen in use: %s%s.",
                    in_use.estimated ? "about " : "", amount_phrase(in_use.amount).text);
    bool unexplained = false;
    for (size_t i = 0; i < report->entry_count; i++)
        unexplained |= report->entries[i]->stack->depth == 0;
    if (unexplained && report->sample_bytes > 0 && !report->at_exit)
        notes[count++] = text_of("Leaks without a stack are now sampled more densely: let the "
                                 "program work, then ask again.");
    return count;
}

char **report_notes(const struct report *report)
{
    enum { OWN_NOTES_MAX = 8 };
    char **notes = must(calloc(OWN_NOTES_MAX + report->warnings.count, sizeof *notes));
    size_t count = 0;
    if (report->has_previous)
        notes[count++] =
            text_of("Since the previous report, %.1f s earlier: %s.",
                    (double)report->since_previous_ms / 1e3, change_phrase(&report->total).text);
    if (report->signal > 0)
        notes[count++] = text_of("The process was ended by signal %lu.", report->signal);
    if (report->kind == REPORT_ALLOCS)
        notes[count++] = text_of("%s died young: freed before about %s more were allocated.",
                                 amount_phrase(report->total.young).text,
                                 counted(report->young_within_bytes, "byte").text);
    if (report->total.rounded && report->total.amount.blocks > 0)
        notes[count++] =
            text_of("Sizes that were not recorded are rounded up to the allocator's slots.");
    if (report->kind == REPORT_LEAKS)
        count += add_leak_notes(report, notes + count);
    for (size_t i = 0; i < report->warnings.count; i++)
        notes[count++] = text_of("Warning: %s", report->warnings.items[i]);
    return notes;
}

void notes_free(char **notes)
{
    for (char **note = notes; *note != NULL; note++)
        free(*note);
    free(notes);
}
