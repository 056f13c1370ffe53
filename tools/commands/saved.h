/* saved.h - the files and directories that `report` and `diff` read. A file that cannot be read
 * ends the command, with its name and the cause. */
#ifndef TOOLS_COMMANDS_SAVED_H
#define TOOLS_COMMANDS_SAVED_H

#include "tools/commands/presenter.h"

#define FLAG_KIND                                                                             \
    {                                                                                         \
        "kind", "KIND", "the part of a raw file to read: leaks (the default), heap or allocs" \
    }

/* From --kind; REPORT_KINDS without it. */
enum report_kind saved_kind(const struct arguments *arguments);

struct saved {
    struct report **reports; /* unfinished, and all of one kind */
    size_t report_count;
    json_t *documents; /* an array of all that is no report by stack */
    struct report
        *unread; /* has a row for each file of a directory that could not be read; or NULL */
    bool quiet;  /* about files in a directory that cannot be read */
};

/* Adds what a file holds, or the files of a directory: there, only the latest report of each
 * process. Start from zeros. */
void saved_read(struct saved *saved, const struct presenter *presenter, const char *path);
void saved_free(struct saved *saved);

/* Adds the rows of `unread` to a merged report. */
void saved_add_unread(const struct saved *saved, struct report *report);

bool saved_is_directory(const char *path);

/* Visits every report of the kinds that can grow, in a directory's files. The visitor takes it
 * over. Files that hold none are passed over, with a notice unless they are of no kind of
 * gleaner's. */
typedef void report_visitor(void *context, struct report *report);
void saved_each_in(const struct presenter *presenter, const char *directory, enum report_kind kind,
                   report_visitor *visit, void *context);

/* Exits unless the report has a form in the format that was asked for. */
void saved_check_format(const struct presenter *presenter, const struct report *report,
                        const char *path);

#endif
