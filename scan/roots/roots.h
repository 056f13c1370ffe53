/* roots.h - everything outside the heap that may hold a pointer, a pass at a time.
 *
 * A cycle makes passes while the program runs, and a last one with the world stopped. A later pass
 * leaves out what has not changed since an earlier one.
 *
 * Locking  None: a struct gl_roots belongs to the thread that runs the cycle. */
#ifndef GL_ROOTS_H
#define GL_ROOTS_H

#include "scan/barrier/barrier.h"
#include "scan/roots/maps.h"
#include "scan/roots/root_label.h"

struct gl_roots {
    struct gl_heap *heap;
    struct gl_range own_data; /* the collector's static data, which is no root */
    bool exact;               /* or else no shared page is read that the process has not mapped */
    bool reusing;             /* blocks are reused on the strength of the verdict */
    struct gl_vector mappings, stacks;
    size_t listed;         /* mappings, with those of the store */
    uint64_t mapped_bytes; /* the process's size when `mappings` was read */

    /* Read-only file mappings that were scanned and cannot have changed since. */
    struct gl_vector constant;
    uint32_t constant_at, read_at; /* gl_protection_changes */
};

/* Which portion of the roots a pass visits. */
enum gl_root_share {
    GL_ROOTS_ALL,
    GL_ROOTS_INHERITED,   /* what a clone has its own copy of */
    GL_ROOTS_UNINHERITED, /* the rest: shared mappings, and what a fork leaves out */
};

struct gl_root_pass {
    void (*range)(void *context, const struct gl_root *root, struct gl_range range);
    void (*word)(void *context, const struct gl_root *root, uintptr_t address);
    void *context;
    enum gl_root_share share;
    const struct gl_barrier *barrier; /* NULL to visit changed and unchanged alike */
    bool stopped;
    /* Leaves out what is large or constant, unless a barrier tracks it or it is a stack. */
    bool brief;
    /* If not 0, the pass is hurried, and takes a time that does not grow with the process. It
     * leaves out all but this many mappings, those that are vast, and the threads that have slept
     * since the stop before the last. */
    size_t most_mappings;
};

/* Before a cycle's first pass. */
void gl_roots_forget(struct gl_roots *roots);

/* Brings the lists of mappings and stacks up to date. Both return NULL, or a static string that
 * says why roots may be missing. */
const char *gl_roots_list(struct gl_roots *roots, const struct gl_barrier *barrier, bool detailed);
const char *gl_roots_visit(struct gl_roots *roots, const struct gl_root_pass *pass);

/* With the world stopped: whether the lists, as they are, serve for a hurried pass. */
bool gl_roots_can_hurry(const struct gl_roots *roots);

/* Flags the spans whose protection the list of mappings shows to have changed. No barrier may be
 * protecting any. */
void gl_roots_flag_protected_spans(const struct gl_roots *roots);

#endif
