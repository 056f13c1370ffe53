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

char *resource_title(const struct report *report, const struct report_entry *entry)
{
    static const char *const states[GL_RESOURCE_KINDS] = {
        "that nothing points to", "that ended and nobody has joined", "still open"};
    const struct figures *figures = &entry->figures;
    char *title =
        text_of("%s %s", counted(figures->amount.blocks, resource_names[entry->resource]).text,
                states[entry->resource]);
    if (figures->amount.bytes > 0) {
        list_append(&title, ": ", counted(figures->amount.bytes, "byte").text);
        list_append(&title, ", ",
                    phrase_of("%s resident", grouped(figures->resident_bytes).text).text);
    }
    if (report->compared)
        list_append(&title, " ",
                    phrase_of("(%s before)", grouped(figures->previous.blocks).text).text);
    return title;
}

char *shares_phrase(const struct report *report, const struct report_entry *entry)
{
    enum { SHOWN_MAX = 4 };
    if (entry->share_count == 0 || report->process_count - report_unchecked_count(report) < 2)
        return NULL;
    if (entry->share_count == 1) {
        const struct process_row *row = &report->processes[entry->shares[0].process];
        return text_of("in process %lu (%s)", row->pid, row->program);
    }
    char *phrase = text_of("in %s processes:", grouped(entry->share_count).text);
    for (size_t i = 0; i < entry->share_count && i < SHOWN_MAX; i++) {
        const struct share *share = &entry->shares[i];
        double part = (double)share->amount.blocks / (double)(entry->figures.amount.blocks ?: 1);
        list_append(
            &phrase, i > 0 ? ", " : " ",
            phrase_of("%lu (%.0f%%)", report->processes[share->process].pid, 100 * part).text);
    }
    if (entry->share_count > SHOWN_MAX)
        list_append(&phrase, ", ", "...");
    return phrase;
}

char *unchecked_phrase(const struct process_row *row)
{
    if (row->pid == 0) /* a file */
        return text_of("%s: %s", row->program, row->unchecked);
    if (*row->program == '\0')
        return text_of("process %lu: %s", row->pid, row->unchecked);
    return text_of("process %lu (%s): %s", row->pid, row->program, row->unchecked);
}

static struct phrase process_count_phrase(uint64_t count)
{
    return phrase_of("%s process%s", grouped(count).text, count == 1 ? "" : "es");
}

static char *subject_of(const struct report *report, uint64_t checked)
{
    const char *program = *report->program != '\0' ? report->program : "the program";
    char *subject =
        report->pid > 0 ? text_of("%s (pid %lu)", program, report->pid) : must(strdup(program));
    if (checked > 1)
        list_append(
            &subject, " ",
            phrase_of("and %s more process%s", grouped(checked - 1).text, checked > 2 ? "es" : "")
                .text);
    return subject;
}

/* "No leaks" is said only where there is nothing else to say. */
static char *finding_of(const struct report *report, bool several, bool complete)
{
    const char *const verbs[] = {"leaked", several ? "hold" : "holds", "allocated"};
    if (*report->turned_off != '\0')
        return text_of("was not checked, because of %s", report->turned_off);
    if (report->kind != REPORT_LEAKS || report->total.amount.blocks > 0)
        return text_of("%s %s%s", verbs[report->kind], report->total.estimated ? "about " : "",
                       amount_phrase(report->total.amount).text);
    if (report->resource_count > 0)
        return text_of("leaked no blocks, but left mappings, threads or descriptors");
    return complete ? text_of("%s no leaks", several ? "have" : "has")
                    : text_of("leaked no blocks");
}

char *report_headline(const struct report *report)
{
    size_t unchecked = report_unchecked_count(report);
    uint64_t checked = report->merged ? report->process_count - unchecked + report->clean_count : 1;
    if (checked == 0)
        return text_of("No process was checked");
    char *headline = subject_of(report, checked);
    char *finding = finding_of(report, checked > 1, unchecked == 0);
    list_append(&headline, " ", finding);
    free(finding);
    if (unchecked > 0 && *report->turned_off == '\0')
        list_append(&headline, "; ",
                    phrase_of("%s %s not checked", process_count_phrase(unchecked).text,
                              unchecked == 1 ? "was" : "were")
                        .text);
    return headline;
}

enum { UNCHECKED_SHOWN = 20 };

static size_t add_process_notes(const struct report *report, char **notes)
{
    size_t count = 0, unchecked = 0;
    for (size_t i = 0; i < report->process_count; i++) {
        if (*report->processes[i].unchecked == '\0' ||
            (unchecked++ >= UNCHECKED_SHOWN && !report->all_processes))
            continue;
        char *phrase = unchecked_phrase(&report->processes[i]);
        notes[count++] = text_of("Not checked: %s.", phrase);
        free(phrase);
    }
    if (unchecked > count)
        notes[count] =
            text_of("Not checked: %s more; --top=0 shows all.", grouped(unchecked - count).text);
    count += unchecked > count;
    if (!report->merged && report->process_count > unchecked + 1)
        notes[count++] = text_of("Reported apart: %s; --tree merges all.",
                                 process_count_phrase(report->process_count - unchecked - 1).text);
    if (report->clean_count > 0)
        notes[count++] = text_of("Checked and clean, and not listed: %s.",
                                 process_count_phrase(report->clean_count).text);
    if (report->left_out_count > 0)
        notes[count++] =
            text_of("Left out by name: %s.", process_count_phrase(report->left_out_count).text);
    if (report->total.inherited.blocks > 0)
        notes[count++] =
            text_of("Inherited through fork: %s%s.", report->total.estimated ? "about " : "",
                    amount_phrase(report->total.inherited).text);
    return count;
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
    enum { OWN_NOTES_MAX = 16 };
    char **notes =
        must(calloc(OWN_NOTES_MAX + report->process_count + report->warnings.count, sizeof *notes));
    size_t count = add_process_notes(report, notes);
    if (report->cause == GL_CAUSE_NO_MEMORY)
        notes[count++] =
            text_of("The process saved this report when the kernel refused it memory.");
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
