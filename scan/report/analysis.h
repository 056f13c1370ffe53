/* analysis.h - leak analysis: from a marked heap to the records of a report. Start reading here.
 *
 * A leak report sorts the unmarked blocks (leaks.h), and adds those that were parked or reclaimed
 * earlier (swept.h). A heap report finds the paths that hold the marked ones (holders.h). Either
 * adds the blocks up by stack (groups.h), compares them with the last report (outcome.h) and writes
 * the result (writer.h). Blocks are seen through block_graph.h, and those without a stack are
 * named by their shapes (shapes.h).
 *
 * Ownership  All state is passed in. The heap must stand still, its marks are overwritten, and the
 *            tables that are made are not freed: so the library runs this in a clone.
 * Locking    None but that of gl_own_alloc. No TLS is used. */
#ifndef GL_ANALYSIS_H
#define GL_ANALYSIS_H

#include "scan/heap/heap.h"
#include "scan/report/holders.h"
#include "scan/report/outcome.h"
#include "scan/report/writer.h"

struct gl_analysis {
    /* Either the collector's heap, or a graph of another. With `add_modules`, blocks of the first
     * that have no stack get a shape: it calls gl_shapes_add_module for each loaded module. */
    const struct gl_heap *heap;
    void (*add_modules)(struct gl_shapes *shapes);
    const struct gl_block_graph *graph;

    bool sampled;                       /* most blocks have no sample */
    const struct gl_baseline *baseline; /* the last report of the same kind */
    struct gl_writer *writer;

    /* For a leak report. */
    const struct gl_groups *reclaimed; /* by earlier sweeps */
    const struct gl_groups *uses;      /* parked blocks that were seen in use */

    /* For a heap report. `write_root` writes the first step of a path. */
    gl_root_source *roots;
    void *root_source;
    void (*write_root)(struct gl_writer *writer, const struct gl_root *root, uintptr_t at);
};

/* Both fill `outcome`, and fail without memory. */
bool gl_analyse_leaks(const struct gl_analysis *analysis, struct gl_outcome *outcome);
bool gl_analyse_heap(const struct gl_analysis *analysis, struct gl_outcome *outcome);

#endif
