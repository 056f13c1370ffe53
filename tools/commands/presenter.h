/* presenter.h - what the flags of the report commands ask for, and where each report goes. */
#ifndef TOOLS_COMMANDS_PRESENTER_H
#define TOOLS_COMMANDS_PRESENTER_H

#include "tools/cli/arguments.h"
#include "tools/formats/write.h"
#include "tools/report/suppressions.h"
#include "tools/symbols/symbolizer.h"

#include <stdio.h>

#define FLAG_TOP                                                                          \
    {                                                                                     \
        "top", "N", "show the first N stacks as text, 0 for all (default: 20; all leaks)" \
    }
#define FLAG_UNFOLD                                                                              \
    {                                                                                            \
        "unfold", NULL, "show held blocks apart, the standard library's frames, and whole names" \
    }
#define FLAG_IGNORE_LSAN                                                              \
    {                                                                                 \
        "ignore-lsan", NULL, "disregard the process's LSAN_OPTIONS and __lsan_ hooks" \
    }
#define FLAG_STRICT                                                                               \
    {                                                                                             \
        "strict", NULL, "count lost mappings, unjoined threads and piles of descriptors as leaks" \
    }
#define FLAG_DEBUG_DIR                                                   \
    {                                                                    \
        "debug-dir", "DIR", "also look for debug files in DIR/.build-id" \
    }
#define FLAG_SUPPRESSIONS                                                                 \
    {                                                                                     \
        "suppressions", "FILE",                                                           \
            "leave out what this LeakSanitizer or valgrind file matches; may be repeated" \
    }

struct presenter {
    const struct arguments *arguments;
    const struct report_format *format; /* NULL if --format names one that only statistics have */
    struct symbols *symbols;
    struct suppressions suppressions;
    enum measure order;
    long top;     /* -1 unless given */
    FILE *shared; /* the stream that all reports go to, once it is open */
};

/* Exits on a bad flag, suppression file or output path, before any work is done. `kind` is
 * REPORT_KINDS if not known yet; `pid` is the running process to report on, or 0. */
void presenter_start(struct presenter *presenter, const struct arguments *arguments,
                     enum report_kind kind, pid_t pid);
void presenter_end(struct presenter *presenter);

/* From now on, files are sought through this running process. */
void presenter_follow(struct presenter *presenter, pid_t pid);

/* Applies the process's own settings and the suppressions. */
void presenter_sift(const struct presenter *presenter, struct report *report);

/* Sorts and writes. A descendant's file name has its pid added. */
void present(struct presenter *presenter, struct report *report, bool descendant);

#endif
