/* rules.h - one suppression, in LeakSanitizer's syntax or in valgrind's, and what it matches.
 *
 * Both tools replace malloc and operator new, and see their own function as the innermost frame.
 * So do the rules here, and the C++ runtime's operator new is not part of that runtime. */
#ifndef TOOLS_REPORT_RULES_H
#define TOOLS_REPORT_RULES_H

#include "tools/io/input.h"
#include "tools/report/report.h"

enum { RULE_LOCATIONS_MAX = 500 }; /* as in valgrind */

/* Valgrind's kinds of leak, as far as gleaner reports them. */
enum { LOST_DEFINITELY = 1 << 0, LOST_INDIRECTLY = 1 << 1 };

struct location {
    enum { AT_ANY_FRAMES, AT_FUNCTION, AT_MODULE, AT_SOURCE } type;
    char *pattern;
    unsigned long line; /* of AT_SOURCE, or 0 for any */
};

struct rule {
    char *name; /* LeakSanitizer's pattern, or the name of valgrind's block */
    /* Only valgrind's have these. */
    unsigned kinds;
    struct location *locations;
    size_t location_count;
};

/* ---- lsan_rules.c ---- */

/* A pattern matches any part of `text`. `*` is any run; a first `^` and a last `$` anchor it. */
bool lsan_matches_text(const char *pattern, const char *text);
bool lsan_matches_frame(const char *pattern, const struct frame *frame);
bool lsan_matches_allocator(const char *pattern, const struct stack *stack);

/* ---- valgrind_rules.c ---- */

/* A block that is being read. Start from zero, after the line "{". */
struct valgrind_block {
    struct rule rule; /* the caller's to keep or free; it matches nothing while `kinds` is 0 */
    enum { BEFORE_NAME, BEFORE_TOOL, IN_LEAK, IN_OTHER, BLOCK_ENDED } stage;
};

/* `line` is trimmed, and neither blank nor a comment. */
bool valgrind_read_line(struct valgrind_block *block, const char *line, struct problem *problem);
bool valgrind_matches(const struct rule *rule, const struct stack *stack);

#endif
