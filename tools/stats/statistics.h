/* statistics.h - what the command does with each row of scan/stats/statistics.def. */
#ifndef TOOLS_STATS_STATISTICS_H
#define TOOLS_STATS_STATISTICS_H

#include <stddef.h>

/* How a number combines over the processes of a run. */
enum merge_rule {
    MERGE_SUM,
    MERGE_HIGHEST, /* for sizes: the processes need not have lived at the same time */
    MERGE_FIRST,
    MERGE_LONGEST, /* for a stall, which is taken whole and given the pid of its process */
};

/* The labelled lines of the text summary, in order. */
enum summary_line {
    LINE_NONE,
    LINE_MODE,
    LINE_CYCLES,
    LINE_ABANDONED,
    LINE_HALTED,
    LINE_HEAP,
    LINE_GARBAGE,
    LINE_FLOATING,
    LINE_ERRORS,
    LINE_PARKED,
    LINE_STORE,
    LINE_IN_RAM,
    LINE_COLLECTOR,
    SUMMARY_LINES,
};

enum metric_form {
    METRIC_NUMBER,
    METRIC_FLAG,            /* 1 if the value is a text, else 0 */
    METRIC_FLAG_IF_PRESENT, /* likewise, but no sample from a document older than the key */
    METRIC_INFO,            /* 1, with the text as a label */
    METRIC_HISTOGRAM,
    METRIC_UTILISATION,
};

struct metric {
    /* After "gleaner_"; NULL for no metric. "_total" makes it a counter, and "_seconds" converts
     * from microseconds. */
    const char *name;
    const char *help;
    enum metric_form form;
    const char *label; /* The value is an object: makes a series of each member. */
    const char *field; /* The value, or each member, is an object: takes this field of it. */
};

struct statistic {
    const char *key; /* A number's unit is its suffix: "_bytes", "_us", or else a count. */
    enum merge_rule merge;
    enum summary_line line;
    const char *phrase; /* follows a number on its line; NULL for a text */
    struct metric metric;
    int rank; /* orders the metrics, and the phrases of a line; rows without one come last */
};

/* The statistics in order of rank, then NULL. */
const struct statistic *statistic_at(size_t index);
const struct statistic *statistic_named(const char *key);

#endif
