/* raw_stacks.h - the stacks and modules of a raw report, given names as they are asked for. */
#ifndef TOOLS_SYMBOLS_RAW_STACKS_H
#define TOOLS_SYMBOLS_RAW_STACKS_H

#include "tools/io/records.h"
#include "tools/symbols/symbolizer.h"

enum { MODULES_MAX = 16384 };

/* Set `report` and `symbols`, and leave the rest zero. */
struct raw_stacks {
    struct report *report;
    struct symbols *symbols;

    struct module *modules;
    size_t module_count;
    struct raw_stack *stacks; /* by id */
    size_t stack_count;
    void *calls; /* a tsearch tree of the addresses resolved so far */
};

/* `stream` has been checked, and outlives `raw_stacks`, which needs freeing even after a failure.
 */
bool raw_stacks_read(struct raw_stacks *raw_stacks, struct bytes stream, struct problem *problem);
void raw_stacks_free(struct raw_stacks *raw_stacks);

/* The stack without gleaner's own frames: empty for GL_NO_STACK, NULL if the stream lacks it. */
const struct stack *raw_stacks_stack(struct raw_stacks *raw_stacks, uint32_t id,
                                     struct problem *problem);

/* GL_STACK_*, or 0 if the stream lacks the stack. */
uint32_t raw_stacks_flags(const struct raw_stacks *raw_stacks, uint32_t id);

/* The name of a word in a loaded module, for the caller to free. */
char *raw_stacks_data_name(struct raw_stacks *raw_stacks, uint64_t address);

#endif
