#include "tools/report/suppressions.h"

#include "tools/io/terminal.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#define PREFIX "leak:"

static struct bytes trimmed(struct bytes text)
{
    while (text.size > 0 && isspace((unsigned char)text.data[text.size - 1]))
        text.size--;
    while (text.size > 0 && isspace((unsigned char)*text.data))
        text = (struct bytes){text.data + 1, text.size - 1};
    return text;
}

static bool parse_line(struct suppressions *list, struct bytes line, struct problem *problem)
{
    enum { QUOTED_MAX = 60 };
    size_t skipped = strlen(PREFIX);
    if (line.size == 0 || *line.data == '#')
        return true;
    if (line.size < skipped || memcmp(line.data, PREFIX, skipped) != 0)
        return complain(problem, "expected '" PREFIX "PATTERN', not '%.*s'",
                        line.size < QUOTED_MAX ? (int)line.size : QUOTED_MAX, line.data);
    struct bytes pattern = trimmed((struct bytes){line.data + skipped, line.size - skipped});
    if (pattern.size == 0)
        return complain(problem, "the pattern is empty");
    if (list->count == SUPPRESSIONS_MAX)
        return complain(problem, "more than %d patterns", SUPPRESSIONS_MAX);
    list->patterns = array_grow(list->patterns, list->count, sizeof *list->patterns);
    list->patterns[list->count++] = must(strndup(pattern.data, pattern.size));
    return true;
}

bool suppressions_parse(struct suppressions *list, struct bytes text, struct problem *problem)
{
    text = input_without_bom(text);
    if (memchr(text.data, '\0', text.size) != NULL)
        return complain(problem, "not UTF-8 text: it has NUL bytes, as UTF-16 does");
    size_t number = 1;
    for (size_t start = 0, end = 0; start < text.size; start = ++end, number++) {
        while (end < text.size && text.data[end] != '\n' && text.data[end] != '\r')
            end++;
        if (!parse_line(list, trimmed((struct bytes){text.data + start, end - start}), problem))
            return complain(problem, "line %zu: %s", number, problem->text);
        end += end + 1 < text.size && memcmp(text.data + end, "\r\n", 2) == 0;
    }
    return true;
}

void suppressions_free(struct suppressions *list)
{
    for (size_t i = 0; i < list->count; i++)
        free(list->patterns[i]);
    free(list->patterns);
}

/* The earliest place for each piece between stars is the best, so nothing backtracks. */
bool suppression_matches(const char *pattern, const char *text)
{
    size_t left = strlen(text);
    if (left == 0)
        return false; /* an unknown name matches nothing */
    bool at_start = *pattern == '^';
    pattern += at_start;
    for (;; at_start = false) {
        size_t length = strcspn(pattern, "*");
        bool last = pattern[length] == '\0';
        if (last && length > 0 && pattern[length - 1] == '$') {
            length--;
            return (at_start ? left == length : left >= length) &&
                   memcmp(text + left - length, pattern, length) == 0;
        }
        const char *found = memmem(text, left, pattern, length);
        if (found == NULL || (at_start && found != text))
            return false;
        if (last)
            return true;
        left -= (size_t)(found - text) + length;
        text = found + length;
        pattern += length + 1;
    }
}

enum { UNTRIED = 0, NO_MATCH = -1 }; /* or else 1 + the index of a pattern */

static int match_frame(const struct suppressions *list, const struct frame *frame)
{
    for (size_t i = 0; i < list->count; i++)
        if (suppression_matches(list->patterns[i], frame->function) ||
            suppression_matches(list->patterns[i], frame->file) ||
            suppression_matches(list->patterns[i], frame->module))
            return (int)i + 1;
    return NO_MATCH;
}

static int match_stack(const struct suppressions *list, const struct stack *stack, int *verdicts)
{
    for (size_t i = 0; stack != NULL && i < stack->depth; i++) {
        int *verdict = &verdicts[stack->frames[i]->id];
        if (*verdict == UNTRIED)
            *verdict = match_frame(list, stack->frames[i]);
        if (*verdict != NO_MATCH)
            return *verdict;
    }
    return NO_MATCH;
}

void suppressions_apply(const struct suppressions *list, struct report *report)
{
    int *verdicts = must(calloc(report->frame_count + 1, sizeof *verdicts));
    struct gl_amount *uses = must(calloc(list->count + 1, sizeof *uses));
    struct figures removed = {0};
    size_t kept = 0;
    for (size_t i = 0; i < report->entry_count; i++) {
        struct report_entry *entry = report->entries[i];
        int verdict = match_stack(list, entry->stack, verdicts);
        if (verdict == NO_MATCH)
            verdict = match_stack(list, entry->owner, verdicts);
        if (verdict == NO_MATCH) {
            report->entries[kept++] = entry;
        } else {
            amount_add(&uses[verdict - 1], entry->figures.amount);
            figures_add(&removed, &entry->figures);
        }
    }
    report->entry_count = kept;
    report_lower_total(report, &removed);
    for (size_t i = 0; i < list->count; i++)
        if (uses[i].blocks > 0)
            report_add_suppressed(report, list->patterns[i], uses[i]);
    free(uses);
    free(verdicts);
}
