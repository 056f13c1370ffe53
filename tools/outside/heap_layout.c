#include "tools/outside/heap_layout.h"

#include <stdlib.h>

struct relay {
    root_range_visitor *visit;
    void *context;
    const struct mapping *mapping;
    const struct zone *zone;
};

static void relay_range(void *context, struct gl_range range)
{
    const struct relay *relay = context;
    relay->visit(relay->context, range, relay->mapping, relay->zone);
}

/* Where zones overlap, the one that starts first counts. */
void heap_layout_each_root(struct heap_layout *layout, struct target *target,
                           root_range_visitor *visit, void *context)
{
    SORT_BY_RANGE(layout->zones);
    size_t next = 0;
    FOR_EACH (mapping, target->mappings) {
        if (mapping->executable && !mapping->writable && *mapping->name != '\0')
            continue;
        for (struct gl_range rest = mapping->range; rest.start < rest.end;) {
            while (next < layout->zones.count && layout->zones.items[next].range.end <= rest.start)
                next++;
            const struct zone *zone =
                next < layout->zones.count ? &layout->zones.items[next] : NULL;
            bool inside = zone != NULL && zone->range.start <= rest.start;
            struct gl_range part = rest;
            if (zone != NULL)
                part.end = gl_min(rest.end, inside ? zone->range.end : zone->range.start);
            if (!inside || zone->thread != 0)
                target_each_written(target, part, relay_range,
                                    &(struct relay){visit, context, mapping, inside ? zone : NULL});
            rest.start = part.end;
        }
    }
}

void heap_layout_free(struct heap_layout *layout)
{
    cells_free(layout->cells);
    free(layout->zones.items);
    free(layout->control_blocks.items);
    free(layout->in_hand.items);
    gl_groups_free(&layout->parked);
    *layout = (struct heap_layout){0};
}
