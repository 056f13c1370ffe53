#include "tools/outside/cells.h"

#include "scan/report/block_graph.h"

#include <stdlib.h>

/* A longer cell ends its run, so that it needs no groups. */
#define LONGEST_INNER_CELL (128 * GL_KIB)

void cells_free(struct cells *cells)
{
    free(cells->runs.items);
    free(cells->groups.items);
    free(cells->free.items);
    free(cells->samples.items);
    free(cells);
}

/* Makes room for a cell that does not lie wholly in the last group. */
static struct cell_run *extend(struct cells *cells, struct cell_run *run, struct gl_range range)
{
    if (run == NULL || run->range.end != range.start ||
        range.start - cells->last_start > LONGEST_INNER_CELL) {
        APPEND(cells->runs, (struct cell_run){range, .first_group = cells->groups.count,
                                              .trailer = cells->trailer});
        run = &cells->runs.items[cells->runs.count - 1];
    }
    for (; run->group_count <= (range.start - run->range.start) / CELL_GROUP; run->group_count++)
        APPEND(cells->groups, (struct cell_group){.first_id = (uint32_t)cells->count});
    size_t last_sector = gl_min(range.end + CELL_GROUP, ADDRESS_LIMIT - 1) >> SECTOR_SHIFT;
    for (size_t i = gl_excess(range.start, CELL_ALIGNMENT) >> SECTOR_SHIFT; i <= last_sector; i++)
        cells->occupied[i] = true;
    return run;
}

bool cells_add(struct cells *cells, uintptr_t start, uintptr_t end, bool is_free,
               struct problem *problem)
{
    if (cells->count == GL_NODES_MAX)
        return complain(problem, "the heap has more than %u blocks", GL_NODES_MAX);
    struct cell_run *run = cells->runs.count > 0 ? &cells->runs.items[cells->runs.count - 1] : NULL;
    if (run == NULL || run->range.end != start ||
        end - run->range.start > run->group_count * CELL_GROUP)
        run = extend(cells, run, (struct gl_range){start, end});
    cells->groups.items[cells->groups.count - 1].starts |=
        UINT64_C(1) << (start - run->range.start) / CELL_ALIGNMENT % 64;
    run->range.end = end;
    cells->last_start = start;
    if (cells->count % 64 == 0)
        APPEND(cells->free, 0);
    if (is_free)
        cells_set_free(cells, (uint32_t)cells->count);
    cells->count++;
    return true;
}

/* *offset is from the start of the run, and no further than its groups. */
GL_INLINE const struct cell_group *group_of(const struct cells *cells, uintptr_t address,
                                            size_t *offset)
{
    const struct cell_run *run = cells->runs.items;
    for (size_t count = cells->runs.count; count > 1; count -= count / 2)
        run += run[count / 2].range.start <= address ? count / 2 : 0;
    if (run == NULL || !gl_range_has(run->range, address))
        return NULL;
    *offset = gl_min(address - run->range.start, run->group_count * CELL_GROUP - 1);
    return &cells->groups.items[run->first_group + *offset / CELL_GROUP];
}

void cells_prefetch(const struct cells *cells, uintptr_t address)
{
    __builtin_prefetch(group_of(cells, address, &(size_t){0}));
}

uint32_t cells_find(const struct cells *cells, uintptr_t address, bool *at_start)
{
    size_t offset = 0;
    const struct cell_group *group = group_of(cells, address, &offset);
    *at_start = false;
    if (group == NULL)
        return NO_CELL;
    uint64_t so_far = group->starts << (63 - offset / CELL_ALIGNMENT % 64);
    *at_start = offset % CELL_ALIGNMENT == 0 && so_far >> 63;
    return group->first_id + (uint32_t)__builtin_popcountl(so_far) - 1;
}

uint32_t cells_block_at(const struct cells *cells, uintptr_t address)
{
    bool at_start = false;
    uint32_t id = cells_find(cells, address, &at_start);
    return at_start && !cells_is_free(cells, id) ? id : NO_CELL;
}

uintptr_t cells_start_of(const struct cells *cells, uint32_t id)
{
    const struct cell_run *run = cells->runs.items;
    for (size_t count = cells->runs.count; count > 1; count -= count / 2)
        run += cells->groups.items[run[count / 2].first_group].first_id <= id ? count / 2 : 0;
    const struct cell_group *first = &cells->groups.items[run->first_group];
    const struct cell_group *group = first;
    for (size_t count = run->group_count; count > 1; count -= count / 2)
        group += group[count / 2].first_id <= id ? count / 2 : 0;
    uint64_t starts = group->starts;
    for (uint32_t passed = group->first_id; passed < id; passed++)
        starts &= starts - 1;
    return run->range.start + (size_t)(group - first) * CELL_GROUP +
           (size_t)__builtin_ctzl(starts) * CELL_ALIGNMENT;
}

void cells_each(const struct cells *cells, cell_visitor *visit, void *context)
{
    uint32_t id = 0;
    FOR_EACH (run, cells->runs) {
        uintptr_t start = run->range.start;
        for (size_t i = 0; i < run->group_count; i++) {
            uint64_t starts = cells->groups.items[run->first_group + i].starts;
            for (starts &= i == 0 ? ~UINT64_C(1) : starts; starts != 0; starts &= starts - 1) {
                uintptr_t next = run->range.start + i * CELL_GROUP +
                                 (size_t)__builtin_ctzl(starts) * CELL_ALIGNMENT;
                visit(context, id++, (struct gl_range){start, next - run->trailer}, run->range.end);
                start = next;
            }
        }
        visit(context, id++, (struct gl_range){start, run->range.end - run->trailer},
              run->range.end);
    }
}
