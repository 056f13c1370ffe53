/* raw_stacks.h - the stacks and modules of a raw report, given names as they are asked for. */
#ifndef TOOLS_SYMBOLS_RAW_STACKS_H
#define TOOLS_SYMBOLS_RAW_STACKS_H

#include "tools/io/records.h"
#include "tools/symbols/symbolizer.h"

enum { MODULES_MAX = 16384 };

/* Set `report` and `symbols`, and leave the rest zero. */
struct unwound {
    struct report *report;
    struct symbols *symbols;

    struct module *modules;
    size_t module_count;
    struct raw_stack *stacks; /* by id */
    size_t stack_count;
    void *calls; /* a tsearch tree of the addresses resolved so far */
};

/* `stream` has been checked, and outlives `unwound`, which needs freeing even after a failure. */
bool unwound_read(struct unwound *unwound, struct bytes stream, struct problem *problem);
void unwound_free(struct unwound *unwound);

/* The stack without gleaner's own frames: empty for GL_NO_STACK, NULL if the stream lacks it. */
const struct stack *unwound_stack(struct unwound *unwound, uint32_t id, struct problem *problem);

/* The name of a word in a loaded module, for the caller to free. */
char *unwound_data_name(struct unwound *unwound, uint64_t address);

#endif
