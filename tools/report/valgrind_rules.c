#include "tools/report/rules.h"

#include "tools/io/terminal.h"
#include "tools/report/frames.h"

#include <stdlib.h>
#include <string.h>

#define KINDS_PREFIX "match-leak-kinds:"

static const char *after(const char *line, const char *prefix)
{
    return strncmp(line, prefix, strlen(prefix)) == 0 ? line + strlen(prefix) : NULL;
}

/* "Memcheck,Helgrind:Leak" */
static bool read_tool(struct valgrind_block *block, const char *line, struct problem *problem)
{
    const char *colon = strchr(line, ':');
    if (colon == NULL || after(line, "fun:") != NULL || after(line, "obj:") != NULL)
        return complain(problem, "expected a tool and a kind such as 'Memcheck:Leak', not '%.60s'",
                        line);
    bool leak = memmem(line, (size_t)(colon - line), "Memcheck", strlen("Memcheck")) != NULL &&
                strcmp(colon + 1 + strspn(colon + 1, " \t"), "Leak") == 0;
    block->stage = leak ? IN_LEAK : IN_OTHER;
    block->rule.kinds = leak ? LOST_DEFINITELY | LOST_INDIRECTLY : 0;
    return true;
}

static bool read_kinds(struct rule *rule, const char *list, struct problem *problem)
{
    /* The first four stand at the index of their bits. What is possibly lost is no leak to gleaner.
     */
    static const char *const names[] = {"none", "definite", "indirect",
                                        "all",  "possible", "reachable"};
    char *words = must(strdup(list)), *rest = NULL;
    bool good = true;
    rule->kinds = 0;
    for (char *word = strtok_r(words, ", \t", &rest); good && word != NULL;
         word = strtok_r(NULL, ", \t", &rest)) {
        int kind = name_index(names, sizeof names / sizeof *names, word);
        if (kind < 0)
            good = complain(problem, "unknown kind of leak '%.60s'", word);
        else if (kind <= (LOST_DEFINITELY | LOST_INDIRECTLY))
            rule->kinds |= (unsigned)kind;
    }
    free(words);
    return good;
}

static bool read_location(struct rule *rule, const char *line, struct problem *problem)
{
    static const char *const prefixes[] = {"...", "fun:", "obj:", "src:"};
    struct location location = {.type = AT_ANY_FRAMES};
    while (location.type <= AT_SOURCE && after(line, prefixes[location.type]) == NULL)
        location.type++;
    if (location.type > AT_SOURCE || (location.type == AT_ANY_FRAMES && strcmp(line, "...") != 0))
        return complain(problem, "expected 'fun:', 'obj:', 'src:', '...' or '}', not '%.60s'",
                        line);
    if (rule->location_count == RULE_LOCATIONS_MAX)
        return complain(problem, "more than %d frames", RULE_LOCATIONS_MAX);
    const char *pattern = after(line, prefixes[location.type]);
    /* Reports do not keep a symbol's version. */
    const char *end = strchrnul(pattern, location.type == AT_FUNCTION ? '@'
                                         : location.type == AT_SOURCE ? ':'
                                                                      : '\0');
    if (location.type == AT_SOURCE && *end == ':')
        location.line = strtoul(end + 1, NULL, 10);
    location.pattern = must(strndup(pattern, (size_t)(end - pattern)));
    rule->locations = array_grow(rule->locations, rule->location_count, sizeof location);
    rule->locations[rule->location_count++] = location;
    return true;
}

static bool end_block(struct valgrind_block *block, struct problem *problem)
{
    bool located = block->stage == IN_OTHER;
    for (size_t i = 0; i < block->rule.location_count; i++)
        located |= block->rule.locations[i].type != AT_ANY_FRAMES;
    block->stage = BLOCK_ENDED;
    return located || complain(problem, "a suppression needs a name, a line such as "
                                        "'Memcheck:Leak', and a frame other than '...'");
}

bool valgrind_read_line(struct valgrind_block *block, const char *line, struct problem *problem)
{
    if (strcmp(line, "}") == 0)
        return end_block(block, problem);
    if (strcmp(line, "{") == 0)
        return complain(problem, "the suppression before this one has no '}'");
    switch (block->stage) {
    case BEFORE_NAME:
        block->rule.name = must(strdup(line));
        block->stage = BEFORE_TOOL;
        return true;
    case BEFORE_TOOL:
        return read_tool(block, line, problem);
    case IN_LEAK:
        if (after(line, KINDS_PREFIX) != NULL)
            return read_kinds(&block->rule, after(line, KINDS_PREFIX), problem);
        return read_location(&block->rule, line, problem);
    default:
        return true;
    }
}

/* The whole text, with `*` and `?`. Not fnmatch, to which "operator[]" holds a class. */
static bool matches_text(const char *pattern, const char *text)
{
    const char *star = NULL, *resume = NULL;
    for (text = *text != '\0' ? text : "???"; *text != '\0';) {
        if (*pattern == '*') {
            star = ++pattern;
            resume = text;
        } else if (*pattern == '?' || *pattern == *text) {
            pattern++;
            text++;
        } else if (star != NULL) {
            pattern = star;
            text = ++resume;
        } else {
            return false;
        }
    }
    return pattern[strspn(pattern, "*")] == '\0';
}

static bool matches_function(const char *pattern, const struct frame *frame)
{
    /* A C function may have several names, of which valgrind may have chosen another. */
    bool aliased = !frame->inlined && after(frame->symbol, "_Z") == NULL;
    return matches_text(pattern, frame_symbol(frame)) ||
           (aliased && *frame->function != '\0' && matches_text(pattern, frame->function)) ||
           (after(frame->function, "__libc_start_") != NULL &&
            strcmp(pattern, "(below main)") == 0);
}

static bool matches_frame(const struct location *location, const struct frame *frame)
{
    if (location->type == AT_FUNCTION)
        return matches_function(location->pattern, frame);
    if (location->type == AT_SOURCE)
        return matches_text(location->pattern, basename(frame->file)) &&
               (location->line == 0 || location->line == frame->line);
    return matches_text(location->pattern, frame->module);
}

/* A stack as valgrind has it: one or two functions of its own, and then the program's frames. */
struct view {
    const char *own[2];
    size_t own_count;
    const struct frame *const *frames;
    size_t depth; /* of both */
};

static bool matches_at(const struct location *location, const struct view *view, size_t at)
{
    if (at >= view->own_count)
        return matches_frame(location, view->frames[at - view->own_count]);
    struct frame own = {.function = view->own[at],
                        .symbol = "",
                        .file = "vg_replace_malloc.c",
                        .line = (uint32_t)location->line,
                        .module = "/usr/libexec/valgrind/vgpreload_memcheck-amd64-linux.so"};
    return matches_frame(location, &own) ||
           (location->type == AT_MODULE && strstr(location->pattern, "vgpreload_memcheck") != NULL);
}

/* The rule needs to match only the inner part of the stack. */
static bool matches_view(const struct rule *rule, const struct view *view)
{
    size_t next = 0, at = 0, star = 0, resume = 0;
    while (next < rule->location_count) {
        if (rule->locations[next].type == AT_ANY_FRAMES) {
            star = ++next;
            resume = at;
        } else if (at < view->depth && matches_at(&rule->locations[next], view, at)) {
            next++;
            at++;
        } else if (star > 0 && at < view->depth) {
            next = star;
            at = ++resume;
        } else {
            return false;
        }
    }
    return true;
}

static bool matches_below(const struct rule *rule, const struct stack *stack, size_t skipped,
                          const char *inner, const char *outer)
{
    struct view view = {{inner, outer}, outer != NULL ? 2 : 1, stack->frames + skipped, 0};
    view.depth = view.own_count + stack->depth - skipped;
    return matches_view(rule, &view);
}

/* operator new[] jumps to operator new, and so leaves no frame of its own. */
static bool matches_new(const struct rule *rule, const struct stack *stack, size_t skipped)
{
    const char *symbol = stack->frames[skipped - 1]->symbol;
    char name[64];
    snprintf(name, sizeof name, "_Znw%s", after(symbol, "_Znw") ?: after(symbol, "_Zna") ?: "m");
    if (matches_below(rule, stack, skipped, name, NULL))
        return true;
    name[3] = 'a';
    return matches_below(rule, stack, skipped, name, NULL);
}

bool valgrind_matches(const struct rule *rule, const struct stack *stack)
{
    /* Its releases differ in which of their own functions call each other. */
    static const struct {
        unsigned allocator;
        const char *inner, *outer;
    } forms[] = {
        {GL_BY_MALLOC, "malloc", NULL},           {GL_BY_CALLOC, "calloc", NULL},
        {GL_BY_REALLOC, "realloc", NULL},         {GL_BY_REALLOC, "malloc", "realloc"},
        {GL_BY_REALLOC, "reallocarray", NULL},    {GL_BY_REALLOC, "realloc", "reallocarray"},
        {GL_BY_MEMALIGN, "memalign", NULL},       {GL_BY_MEMALIGN, "memalign", "posix_memalign"},
        {GL_BY_MEMALIGN, "posix_memalign", NULL}, {GL_BY_MEMALIGN, "aligned_alloc", NULL},
        {GL_BY_MEMALIGN, "valloc", NULL},
    };
    size_t skipped = stack_new_depth(stack);
    if (skipped > 0)
        return matches_new(rule, stack, skipped);
    for (size_t i = 0; stack->depth > 0 && i < sizeof forms / sizeof *forms; i++)
        if ((stack->allocators == 0 || stack->allocators & forms[i].allocator) &&
            matches_below(rule, stack, 0, forms[i].inner, forms[i].outer))
            return true;
    return false;
}
