#include "tools/stats/units.h"

#include <stdio.h>

struct unit {
    const char *name;
    double in_next; /* how many make the next unit; 0 for the last */
};

static struct amount amount_text(double value, const struct unit *unit)
{
    for (; unit->in_next > 0 && value >= 999.5; unit++)
        value /= unit->in_next;
    struct amount amount;
    snprintf(amount.text, sizeof amount.text, value < 999.5 ? "%.3g %s" : "%.0f %s", value,
             unit->name);
    return amount;
}

struct amount size_text(double bytes)
{
    static const struct unit units[] = {
        {"B", 1024}, {"KiB", 1024}, {"MiB", 1024}, {"GiB", 1024}, {"TiB", 0}};
    return amount_text(bytes, units);
}

struct amount duration_text(double us)
{
    static const struct unit units[] = {{"us", 1000}, {"ms", 1000}, {"s", 60},
                                        {"min", 60},  {"h", 24},    {"d", 0}};
    return amount_text(us, units);
}
