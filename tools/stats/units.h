/* units.h - sizes and durations to three digits, short enough for a column. */
#ifndef TOOLS_STATS_UNITS_H
#define TOOLS_STATS_UNITS_H

/* By value, so that several can be arguments of one printf. */
struct amount {
    char text[24];
};

struct amount size_text(double bytes);
struct amount duration_text(double us);

#endif
