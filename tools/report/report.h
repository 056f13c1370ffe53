/* report.h - a report with its names resolved: what the readers build and the writers print.
 *
 * Ownership  A report owns all that it points to, until report_free.
 * Sharing    Equal texts, frames and stacks are stored once, so their pointers can be compared.
 * Text       Every string is valid UTF-8 and never NULL, but may hold control characters. */
#ifndef TOOLS_REPORT_REPORT_H
#define TOOLS_REPORT_REPORT_H

#include "scan/report/format.h"
#include "tools/io/input.h"
#include "tools/report/arena.h"

#include <stdbool.h>
#include <stddef.h>

/* Figures saturate here, so that they and their differences fit the signed integers of JSON. */
#define FIGURE_MAX ((uint64_t)INT64_MAX)

enum {
    STACK_DEPTH_MAX = 1024,     /* inlined frames included */
    RESOURCES_MAX = 200,        /* entries; smaller ones are dropped */
    REPORT_FRAMES_MAX = 500000, /* over all entries; smaller entries are folded into one */
};

enum report_kind { REPORT_LEAKS, REPORT_HEAP, REPORT_ALLOCS, REPORT_KINDS };
enum measure { BY_BYTES, BY_BLOCKS, BY_GROWTH, BY_YOUNG, MEASURES };
enum { LEAK_KINDS = GL_LEAK_PARKED + 1 };
enum { ALLOCATORS = 4 };

extern const char *const report_kind_names[REPORT_KINDS];
extern const char *const measure_names[MEASURES];
extern const char *const leak_kind_names[LEAK_KINDS];
extern const char *const resource_names[GL_RESOURCE_KINDS];
extern const char *const part_names[GL_PARTS];
extern const char *const cause_names[GL_CAUSES];
extern const char *const allocator_names[ALLOCATORS]; /* by bit of stack.allocators */

/* What is unknown is "" or 0. Without a module, `offset` is an address. */
struct frame {
    const char *function, *file, *module, *build_id;
    /* As the symbol table has it or, if inlined, the bare name; "" if it is the function. */
    const char *symbol;
    uint64_t offset;
    uint32_t line;
    bool inlined; /* into the frame that follows */
    size_t id;    /* below report.frame_count */
};

struct stack {
    const struct frame **frames; /* innermost first */
    size_t depth;
    bool truncated;
    bool inferred;       /* its one frame names what the blocks are, and not where they came from */
    unsigned allocators; /* GL_BY_*: all that its innermost frame was seen to call; 0 if unknown */
    size_t id;           /* below report.stack_count */
};

struct texts {
    const char **items;
    size_t count;
};

struct figures {
    struct gl_amount amount, previous, young;
    struct gl_amount used;      /* parked, and then seen in use; perhaps freed since */
    struct gl_amount inherited; /* the part that was made before the process was forked */
    uint64_t resident_bytes;    /* of resources */
    bool estimated, rounded;
};

/* One process's part of a merged entry. */
struct share {
    size_t process; /* in report.processes */
    struct gl_amount amount;
    struct gl_amount inherited; /* until the merger has ended */
};

/* Only `entries` count towards a report's totals. */
enum entry_list { LIST_ENTRIES, LIST_IN_USE, LIST_RESOURCES, ENTRY_LISTS };

struct report_entry {
    const struct stack *stack; /* of depth 0 for blocks without one */
    const struct stack *owner; /* of the leak that an indirect one hangs from, or NULL */
    uint64_t slot_size;
    enum gl_leak_kind kind;
    bool on_cycle;    /* a root, or blocks that it holds, which hold each other */
    bool in_use;      /* no leak, and of no kind: see report.in_use */
    bool is_resource; /* no block: `blocks` counts resources of the next kind */
    enum gl_resource_kind resource;
    struct figures figures;
    struct share *shares; /* of a merged report */
    size_t share_count;
    struct texts held_by; /* root first */
    size_t arrival;       /* breaks ties in sorting */
};

struct suppression_use {
    const char *pattern;
    struct gl_amount amount;
};

/* What the process asked of LeakSanitizer. Only a raw report has it. */
struct lsan_settings {
    struct gl_raw_lsan raw;
    const char *file; /* of suppressions */
    struct bytes suppressions[GL_SUPPRESSION_SOURCES];
};

/* A process that a report speaks of, or might be taken to. */
struct process_row {
    const char *program, *command;
    uint64_t pid, parent_pid;
    const char *unchecked;  /* why, or "" */
    struct gl_amount share; /* of a merged report's total */
};

struct report {
    enum report_kind kind;
    const char *program, *command;
    uint64_t pid, parent_pid, signal;
    uint64_t id, forked_from, origin; /* as in gl_raw_process */
    enum gl_cause cause;
    unsigned forks; /* only a raw report has it */
    bool at_exit;
    uint64_t time_ms, uptime_ms, sample_bytes;

    struct figures total;
    struct gl_amount reclaimed, live; /* of a leak report */
    bool has_previous;
    bool compared; /* with a saved report, so resources have previous figures too */
    uint64_t since_previous_ms;
    uint64_t young_within_bytes;

    struct report_entry **entries;
    size_t entry_count;
    /* Of a leak report, and outside its totals: the stacks whose blocks were seen in use, and what
     * hangs from their blocks. The amounts are what is unreachable. */
    struct report_entry **in_use;
    size_t in_use_count;
    struct report_entry **resources;
    size_t resource_count;
    bool has_account;
    struct gl_raw_account account;

    /* Empty if there is nothing to say of other processes. Unless the report is merged, its figures
     * are of one process, and the other checked ones have reports of their own. */
    struct process_row *processes;
    size_t process_count;
    bool merged;
    uint64_t left_out_count, clean_count; /* by name, and as clean: they have no rows */

    bool strict; /* resources count as leaks */
    enum measure order;
    size_t top;         /* how many entries the text shows, or 0 for all */
    bool all_processes; /* or only the largest */
    bool unfolded;      /* show every entry apart, every frame, and whole names */
    struct texts warnings;
    struct suppression_use *suppressed;
    size_t suppressed_count;
    struct lsan_settings lsan;
    const char *turned_off; /* what kept the process from being checked, or "" */

    size_t frame_count, stack_count;
    void *text_set, *frame_set, *stack_set, *entry_set; /* tsearch trees */
    struct arena memory;
};

struct report *report_new(enum report_kind kind);
void report_free(struct report *report);

/* Stores any bytes, up to the first NUL, as text. Unless they are UTF-8, those above 0x7f are
 * spelled \xNN. */
const char *report_text(struct report *report, const char *bytes, size_t size);
const char *report_string(struct report *report, const char *string);
void report_append(struct report *report, struct texts *texts, const char *string);

/* Both copy their argument. Calls on one source line are one frame, whose `symbol` may be given as
 * NULL. */
const struct frame *report_frame(struct report *report, const struct frame *frame);
const struct stack *report_stack(struct report *report, const struct stack *stack);

/* The same for a stack of another report. */
const struct stack *report_adopt_stack(struct report *report, const struct stack *foreign);

struct entries {
    struct report_entry **items;
    size_t count;
};

struct entries report_list(const struct report *report, enum entry_list list);

/* Keeps the entries of a list for which `keep` is true. The totals stay as they are. */
void report_filter(struct report *report, enum entry_list list,
                   bool (*keep)(const struct report_entry *entry));

/* Copies the row and its texts, and returns its index. */
size_t report_add_process(struct report *report, const struct process_row *row);
size_t report_unchecked_count(const struct report *report);

/* Empties the report, since `cause` kept the process from being checked. */
void report_turn_off(struct report *report, const char *cause);

/* That cause, for a program that never called gleaner's malloc. */
extern const char own_allocator[];

/* Whether the report has anything that makes the status 23. */
bool report_has_leaks(const struct report *report);

uint64_t account_total(const struct gl_raw_account *account);
void account_add(struct gl_raw_account *sum, const struct gl_raw_account *term);

/* Adds to the entry with the same stack, owner, kind, slot size and flags, or makes it. */
struct report_entry *report_add(struct report *report, const struct report_entry *entry);
void report_add_suppressed(struct report *report, const char *pattern, struct gl_amount amount);

/* In a sampled report most holders have no stack, which would list one source of indirect leaks
 * twice. Adds such an entry to the one with the same stack and a known owner, if there is only one.
 */
void report_infer_owners(struct report *report);

/* Moves the leaks that come from a stack seen in use, or hang from one, to `in_use`. Blocks without
 * a stack excuse nothing: others of their size may well be leaks. */
void report_set_apart(struct report *report);

/* After entries that add up to `removed` have left `entries`. */
void report_lower_total(struct report *report, const struct figures *removed);

/* What the entries of one kind add up to, and what those in `in_use` do. */
struct gl_amount report_amount_of(const struct report *report, enum gl_leak_kind kind);
struct figures report_in_use_total(const struct report *report);

/* Ends the building: sorts, largest first, and applies REPORT_FRAMES_MAX. */
void report_finish(struct report *report, enum measure order);

int64_t figures_measure(const struct figures *figures, enum measure measure);
/* For sorting, largest first. */
int figures_compare(const struct figures *a, const struct figures *b, enum measure order);
void figures_add(struct figures *sum, const struct figures *term);
void amount_add(struct gl_amount *sum, struct gl_amount term);
void amount_subtract(struct gl_amount *amount, struct gl_amount part); /* down to 0 */

/* Makes room for one more element in an array that has `count` and was grown only by this. */
void *array_grow(void *array, size_t count, size_t element_size);

/* The place of `name` among `names`, or -1. */
int name_index(const char *const *names, int count, const char *name);

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

#endif
