/* cells.h - where a heap's blocks lie, in about two bits for each 16 bytes.
 *
 * A cell is a block or a free stretch. Cells are numbered in the order of their addresses. */
#ifndef TOOLS_OUTSIDE_CELLS_H
#define TOOLS_OUTSIDE_CELLS_H

#include "scan/heap/sample.h"
#include "tools/outside/target.h"

enum { CELL_ALIGNMENT = 16, CELL_GROUP = 64 * CELL_ALIGNMENT, SECTOR_SHIFT = 32 };
#define NO_CELL UINT32_MAX

/* Cells in a row. The last may reach beyond the groups. */
struct cell_run {
    struct gl_range range;
    size_t first_group, group_count;
    size_t trailer;
};

struct __attribute__((packed)) cell_group {
    uint64_t starts;   /* a bit for each 16 bytes */
    uint32_t first_id; /* of those that start here, or later */
};

struct cells {
    size_t count;
    size_t trailer; /* the allocator's bytes at the end of each cell that is added from now on */
    LIST(struct cell_run) runs;
    LIST(struct cell_group) groups;
    LIST(uint64_t) free;            /* a bit for each cell */
    LIST(struct gl_sample) samples; /* empty, or one for each cell, which counts if `counted` */
    uintptr_t last_start;
    bool occupied[ADDRESS_LIMIT >> SECTOR_SHIFT]; /* the sectors that have a cell, or come close */
};

void cells_free(struct cells *cells);

/* The cell is not empty, starts aligned, and lies above the last. Fails with too many cells. */
bool cells_add(struct cells *cells, uintptr_t start, uintptr_t end, bool is_free,
               struct problem *problem);

/* The cell that has `address`, or NO_CELL. Any bit pattern is valid input. */
uint32_t cells_find(const struct cells *cells, uintptr_t address, bool *at_start);

void cells_prefetch(const struct cells *cells, uintptr_t address);

/* The block that starts at `address`, or NO_CELL. */
uint32_t cells_block_at(const struct cells *cells, uintptr_t address);

/* Slow. */
uintptr_t cells_start_of(const struct cells *cells, uint32_t id);

/* `block` is the cell without its trailer. */
typedef void cell_visitor(void *context, uint32_t id, struct gl_range block, uintptr_t run_end);
void cells_each(const struct cells *cells, cell_visitor *visit, void *context);

GL_INLINE bool cells_may_have(const struct cells *cells, uintptr_t address)
{
    return address < ADDRESS_LIMIT && cells->occupied[address >> SECTOR_SHIFT];
}

GL_INLINE bool cells_is_free(const struct cells *cells, uint32_t id)
{
    return cells->free.items[id / 64] >> id % 64 & 1;
}

GL_INLINE void cells_set_free(struct cells *cells, uint32_t id)
{
    cells->free.items[id / 64] |= UINT64_C(1) << id % 64;
}

#endif
