/* pointers.h - finds the pointers in a target's blocks and roots.
 *
 * As in the library (scan/mark/words.h), a pointer is an aligned word, whatever its top 16 bits; a
 * plain pointer at any offset; or one that glibc scrambled. Only the plain aligned form counts for
 * low addresses, which look like any number. */
#ifndef TOOLS_OUTSIDE_POINTERS_H
#define TOOLS_OUTSIDE_POINTERS_H

#include "tools/outside/heap_layout.h"
#include "tools/outside/packed_graph.h"

struct root_word {
    uintptr_t at;
    uint32_t block, root;
};

struct root_words {
    LIST(struct gl_root) roots;
    LIST(struct root_word) words;
};

/* Adds every cell to `graph`, with a shape if the graph has those. */
void pointers_find(struct target *target, struct heap_layout *layout, struct packed_graph *graph,
                   struct root_words *roots);

/* A gl_root_source, for a struct root_words. */
void root_words_visit(void *roots, gl_root_visitor *visit, void *context);

#endif
