#include "tools/report/suppressions.h"

#include "tools/io/terminal.h"
#include "tools/report/frames.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#define PREFIX "leak:"

struct parser {
    struct suppressions *list;
    struct valgrind_block block;
    size_t line, block_line; /* the second is 0 outside a block */
};

static char *trimmed(const char *text, size_t size)
{
    while (size > 0 && isspace((unsigned char)text[size - 1]))
        size--;
    for (; size > 0 && isspace((unsigned char)*text); size--)
        text++;
    return must(strndup(text, size));
}

static void rule_free(struct rule *rule)
{
    for (size_t i = 0; i < rule->location_count; i++)
        free(rule->locations[i].pattern);
    free(rule->locations);
    free(rule->name);
    *rule = (struct rule){0};
}

/* Takes over the rule, and leaves it empty. */
static bool add_rule(struct suppressions *list, struct rule *rule, struct problem *problem)
{
    if (list->count == SUPPRESSIONS_MAX) {
        rule_free(rule);
        return complain(problem, "more than %d patterns", SUPPRESSIONS_MAX);
    }
    list->rules = array_grow(list->rules, list->count, sizeof *rule);
    list->rules[list->count++] = *rule;
    *rule = (struct rule){0};
    return true;
}

static bool continue_block(struct parser *parser, const char *line, struct problem *problem)
{
    struct valgrind_block *block = &parser->block;
    if (!valgrind_read_line(block, line, problem))
        return false;
    if (block->stage != BLOCK_ENDED)
        return true;
    parser->block_line = 0;
    block->stage = BEFORE_NAME;
    if (block->rule.kinds != 0)
        return add_rule(parser->list, &block->rule, problem);
    rule_free(&block->rule);
    return true;
}

static bool parse_line(struct parser *parser, const char *line, struct problem *problem)
{
    if (*line == '\0' || *line == '#')
        return true;
    if (parser->block_line > 0)
        return continue_block(parser, line, problem);
    if (strcmp(line, "{") == 0) {
        parser->block_line = parser->line;
        return true;
    }
    if (strncmp(line, PREFIX, strlen(PREFIX)) != 0)
        return complain(problem, "expected '" PREFIX "PATTERN' or '{', not '%.60s'", line);
    const char *pattern = line + strlen(PREFIX);
    if (*pattern == '\0')
        return complain(problem, "the pattern is empty");
    return add_rule(parser->list, &(struct rule){.name = trimmed(pattern, strlen(pattern))},
                    problem);
}

bool suppressions_parse(struct suppressions *list, struct bytes text, struct problem *problem)
{
    text = input_without_bom(text);
    if (text.size > 0 && memchr(text.data, '\0', text.size) != NULL)
        return complain(problem, "not UTF-8 text: it has NUL bytes, as UTF-16 does");
    struct parser parser = {.list = list};
    bool good = true;
    for (size_t start = 0, end = 0; good && start < text.size; start = ++end) {
        while (end < text.size && text.data[end] != '\n' && text.data[end] != '\r')
            end++;
        char *line = trimmed(text.data + start, end - start);
        parser.line++;
        good = parse_line(&parser, line, problem) ||
               complain(problem, "line %zu: %s", parser.line, problem->text);
        free(line);
        end += end + 1 < text.size && memcmp(text.data + end, "\r\n", 2) == 0;
    }
    if (good && parser.block_line > 0)
        good = complain(problem, "line %zu: this '{' has no '}'", parser.block_line);
    rule_free(&parser.block.rule);
    return good;
}

void suppressions_free(struct suppressions *list)
{
    for (size_t i = 0; i < list->count; i++)
        rule_free(&list->rules[i]);
    free(list->rules);
}

enum { UNTRIED = 0, NO_MATCH = -1 }; /* a verdict is one of these, or 1 + the index of a rule */

struct matcher {
    const struct suppressions *list;
    int *by_frame;
    struct stack_verdicts {
        int as[(LOST_DEFINITELY | LOST_INDIRECTLY) + 1];
        /* Of the stack of a root: what matches among the blocks that hold that root in turn. */
        int of_partners;
        struct gl_amount partners;
        int of_root;
    } * by_stack;
};

static int match_frame(struct matcher *matcher, const struct frame *frame)
{
    int *verdict = &matcher->by_frame[frame->id];
    for (size_t i = 0; *verdict == UNTRIED && i < matcher->list->count; i++) {
        const struct rule *rule = &matcher->list->rules[i];
        if (rule->locations == NULL && lsan_matches_frame(rule->name, frame))
            *verdict = (int)i + 1;
    }
    return *verdict = *verdict ?: NO_MATCH;
}

static int match_stack(struct matcher *matcher, const struct stack *stack, unsigned kinds)
{
    int *verdict = &matcher->by_stack[stack->id].as[kinds];
    for (size_t i = 0; *verdict == UNTRIED && i < matcher->list->count; i++) {
        const struct rule *rule = &matcher->list->rules[i];
        if (rule->locations != NULL ? rule->kinds & kinds && valgrind_matches(rule, stack)
                                    : lsan_matches_allocator(rule->name, stack))
            *verdict = (int)i + 1;
    }
    for (size_t i = stack_new_depth(stack); *verdict == UNTRIED && i < stack->depth; i++)
        if (match_frame(matcher, stack->frames[i]) != NO_MATCH)
            *verdict = match_frame(matcher, stack->frames[i]);
    return *verdict = *verdict ?: NO_MATCH;
}

/* To LeakSanitizer a suppressed block keeps all that it reaches, and valgrind may take any block of
 * a cycle for its root. So a root goes with its partners, if there is one for each of its blocks.
 */
static void match_partners(struct matcher *matcher, const struct report_entry *entry)
{
    if (!entry->on_cycle || entry->owner == NULL)
        return;
    int verdict = match_stack(matcher, entry->stack, LOST_DEFINITELY);
    if (verdict != NO_MATCH) {
        matcher->by_stack[entry->owner->id].of_partners = verdict;
        amount_add(&matcher->by_stack[entry->owner->id].partners, entry->figures.amount);
    }
}

static void match_root(struct matcher *matcher, const struct report_entry *entry)
{
    struct stack_verdicts *known = &matcher->by_stack[entry->stack->id];
    if (entry->on_cycle && entry->kind != GL_LEAK_INDIRECT &&
        known->partners.blocks >= entry->figures.amount.blocks)
        known->of_root = known->of_partners;
}

static int match_entry(struct matcher *matcher, const struct report_entry *entry)
{
    bool linked = entry->kind != GL_LEAK_PARKED && entry->kind != GL_LEAK_RECLAIMED;
    unsigned kinds = entry->kind == GL_LEAK_INDIRECT ? LOST_INDIRECTLY : LOST_DEFINITELY;
    int verdict = match_stack(matcher, entry->stack, linked ? kinds : kinds | LOST_INDIRECTLY);
    if (verdict == NO_MATCH && entry->owner != NULL)
        verdict = match_stack(matcher, entry->owner, LOST_DEFINITELY);
    if (verdict == NO_MATCH && (entry->owner != NULL || entry->on_cycle))
        verdict = matcher->by_stack[(entry->owner ?: entry->stack)->id].of_root ?: NO_MATCH;
    return verdict;
}

void suppressions_apply(const struct suppressions *list, struct report *report)
{
    struct matcher matcher = {list, must(calloc(report->frame_count + 1, sizeof(int))),
                              must(calloc(report->stack_count + 1, sizeof *matcher.by_stack))};
    for (size_t i = 0; i < report->entry_count; i++)
        match_partners(&matcher, report->entries[i]);
    for (size_t i = 0; i < report->entry_count; i++)
        match_root(&matcher, report->entries[i]);
    struct gl_amount *uses = must(calloc(list->count + 1, sizeof *uses));
    struct figures removed = {0};
    size_t kept = 0;
    for (size_t i = 0; i < report->entry_count; i++) {
        struct report_entry *entry = report->entries[i];
        int verdict = match_entry(&matcher, entry);
        if (verdict == NO_MATCH) {
            report->entries[kept++] = entry;
        } else {
            amount_add(&uses[verdict - 1], entry->figures.amount);
            figures_add(&removed, &entry->figures);
        }
    }
    report->entry_count = kept;
    report_lower_total(report, &removed);
    kept = 0;
    for (size_t i = 0; i < report->resource_count; i++)
        if (match_stack(&matcher, report->resources[i]->stack, LOST_DEFINITELY) == NO_MATCH)
            report->resources[kept++] = report->resources[i];
    report->resource_count = kept;
    for (size_t i = 0; i < list->count; i++)
        if (uses[i].blocks > 0)
            report_add_suppressed(report, list->rules[i].name, uses[i]);
    free(uses);
    free(matcher.by_frame);
    free(matcher.by_stack);
}

/* As with LeakSanitizer, a fault matters only where there are leaks: a relative name is often
 * inherited by programs that run elsewhere. */
static void apply_source(struct report *report, const char *name, struct bytes text, int error)
{
    if (report->entry_count == 0 && report->resource_count == 0)
        return;
    struct suppressions list = {0};
    struct problem problem;
    bool good = error == 0 || complain(&problem, "%s", strerror(error));
    if (good && text.size > (size_t)SUPPRESSIONS_LIMIT_MIB << 20)
        good = complain(&problem, "larger than the limit of %d MiB", SUPPRESSIONS_LIMIT_MIB);
    if (good && suppressions_parse(&list, text, &problem)) {
        if (list.count > 0)
            suppressions_apply(&list, report);
    } else {
        char *warning = text_of("The suppressions of %s were not used: %s.", name, problem.text);
        report_append(report, &report->warnings, warning);
        free(warning);
    }
    suppressions_free(&list);
}

void suppressions_apply_own(struct report *report)
{
    static const char *const switches[] = {"", "detect_leaks=0", "leak_check_at_exit=0",
                                           "__lsan_is_turned_off"};
    const struct lsan_settings *lsan = &report->lsan;
    if (lsan->raw.turned_off != GL_LSAN_ON && lsan->raw.turned_off <= GL_LSAN_OFF_BY_PROGRAM) {
        report_turn_off(report, switches[lsan->raw.turned_off]);
    }
    apply_source(report, lsan->file, lsan->suppressions[GL_FROM_FILE], (int)lsan->raw.file_errno);
    apply_source(report, "__lsan_default_suppressions", lsan->suppressions[GL_FROM_PROGRAM], 0);
}
