#include "tools/stats/statistics.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

static const struct statistic rows[] = {
#define RECORDED(name, ...) {.key = #name, __VA_ARGS__},
#define GAUGE(name, ...) {.key = #name, __VA_ARGS__},
#define COMPUTED(name, as, value, ...) {.key = #name, __VA_ARGS__},
#include "scan/stats/statistics.def"
};

enum { ROWS = sizeof rows / sizeof *rows };

static int compare_ranks(const void *first, const void *second)
{
    size_t a = *(const size_t *)first, b = *(const size_t *)second;
    int difference = (rows[a].rank ?: INT_MAX) - (rows[b].rank ?: INT_MAX);
    return difference != 0 ? difference : (a > b) - (a < b);
}

const struct statistic *statistic_at(size_t index)
{
    static size_t order[ROWS];
    if (order[0] == order[1]) { /* not sorted yet */
        for (size_t i = 0; i < ROWS; i++)
            order[i] = i;
        qsort(order, ROWS, sizeof *order, compare_ranks);
    }
    return index < ROWS ? &rows[order[index]] : NULL;
}

const struct statistic *statistic_named(const char *key)
{
    for (size_t i = 0; i < ROWS; i++)
        if (strcmp(rows[i].key, key) == 0)
            return &rows[i];
    return NULL;
}
