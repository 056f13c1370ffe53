/* bugs.h - a finished report as people read it: each root with all that it holds. Any other entry,
 * such as one of a heap report, stands alone. */
#ifndef TOOLS_REPORT_BUGS_H
#define TOOLS_REPORT_BUGS_H

#include "tools/report/report.h"

/* What a root holds from one line of the user's code. */
struct holding {
    const struct frame *site; /* NULL for blocks without a stack */
    bool inferred;            /* `site` says what the blocks are */
    struct figures figures;
    size_t bug;
};

struct bug {
    const struct report_entry *root;
    struct figures own, total;
    const struct holding *holdings; /* largest first */
    size_t holding_count;
    size_t rank; /* of the root among the entries */
};

struct bugs {
    struct bug *items; /* in the report's order, by their totals */
    size_t count;
    size_t *of_entry; /* an index in `items` for each of the entries */
    struct holding *holdings;
};

/* `entries` are those of `report`, or its `in_use`. In an unfolded report each stands alone. */
struct bugs bugs_of(const struct report *report, struct report_entry *const *entries, size_t count);
void bugs_free(struct bugs *bugs);

/* For a leak, or for a resource that stands as a bug's root: "direct" or "mapping", and the line
 * that heads it, for the caller to free. */
const char *bug_kind_name(const struct bug *bug);
char *bug_title(const struct report *report, const struct bug *bug);

/* "48 bytes in 2 blocks from parse (parse.c:12)", for the caller to free. */
char *holding_phrase(const struct holding *holding);

#endif
