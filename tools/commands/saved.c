#include "tools/commands/saved.h"

#include "tools/formats/read.h"
#include "tools/io/records.h"
#include "tools/io/terminal.h"
#include "tools/symbols/saved_names.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum report_kind saved_kind(const struct arguments *arguments)
{
    const char *name = arguments_flag(arguments, "kind");
    int kind = name != NULL ? name_index(report_kind_names, REPORT_KINDS, name) : REPORT_KINDS;
    if (kind < 0)
        usage_error(arguments, "bad value '%s' for --kind: expected leaks, heap or allocs", name);
    return (enum report_kind)kind;
}

bool saved_is_directory(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

struct reading {
    const struct presenter *presenter;
    enum report_kind kind; /* of a raw file */
    bool with_heap;        /* too, if it has one */
    report_visitor *visit;
    void *context;
    json_t *documents;   /* or NULL to drop them */
    struct saved *saved; /* or NULL */
};

static bool is_report(const json_t *document)
{
    const char *kind = json_string_value(json_object_get(document, "kind"));
    static const char *const others[] = {"stats", "events", "pauses",  "comparison", "processes",
                                         "audit", "doctor", "collect", "growth"};
    return kind == NULL || name_index(others, sizeof others / sizeof *others, kind) < 0;
}

static bool read_document(const struct reading *reading, json_t *document, struct problem *problem)
{
    const char *debug_directory = arguments_flag(reading->presenter->arguments, "debug-dir");
    if (debug_directory != NULL && !name_saved_report(reading->presenter->symbols, document))
        notice("%s has no .build-id/XX/REST.debug file for the frames without lines",
               debug_directory);
    if (!is_report(document)) {
        json_array_append(reading->documents, document);
        return true;
    }
    struct report *report = read_json(document, problem);
    if (report != NULL)
        reading->visit(reading->context, report);
    return report != NULL;
}

static bool read_content(const struct reading *reading, struct bytes content,
                         struct problem *problem)
{
    if (content.size == 0)
        return complain(problem, "the file is empty");
    if (!records_have_magic(content)) {
        json_t *documents = parse_saved(content, problem);
        bool good = documents != NULL;
        for (size_t i = 0; good && i < json_array_size(documents); i++)
            good = read_document(reading, json_array_get(documents, i), problem);
        json_decref(documents);
        return good;
    }
    struct report *report = read_raw(content, reading->kind, reading->presenter->symbols, problem);
    if (report == NULL)
        return false;
    bool more = reading->with_heap && report->kind != REPORT_HEAP;
    reading->visit(reading->context, report);
    if (more && (report = read_raw(content, REPORT_HEAP, reading->presenter->symbols, problem)))
        reading->visit(reading->context, report);
    return true;
}

static bool may_be_saved(struct bytes content)
{
    content = input_without_bom(content);
    return content.size == 0 || records_have_magic(content) || *content.data == '{';
}

static void leave_out(struct saved *saved, const char *path, struct problem *problem)
{
    if (saved != NULL)
        report_add_process(saved->unread = saved->unread ?: report_new(REPORT_LEAKS),
                           &(struct process_row){path, "", .unchecked = problem->text});
    complain(problem, "%s is left out: %s", path, problem->text);
    if (saved == NULL || !saved->quiet)
        notice("%s", problem->text);
}

void saved_add_unread(const struct saved *saved, struct report *report)
{
    for (size_t i = 0; saved->unread != NULL && i < saved->unread->process_count; i++)
        report_add_process(report, &saved->unread->processes[i]);
}

/* A process that was killed may have left its last file cut short. */
static void read_directory(const struct reading *reading, const char *directory)
{
    struct dirent **entries = NULL;
    int count = scandir(directory, &entries, NULL, versionsort);
    if (count < 0)
        fail(EXIT_ERROR, "%s: %s", directory, strerror(errno));
    for (int i = 0; i < count; i++) {
        char *path = text_of("%s/%s", directory, entries[i]->d_name);
        struct stat status;
        struct bytes content = {0};
        struct problem problem;
        progress("reading file %d of %d", i + 1, count);
        if (stat(path, &status) == 0 && S_ISREG(status.st_mode) &&
            (!input_read_file(path, SAVED_LIMIT_MIB, &content, &problem) ||
             (may_be_saved(content) && !read_content(reading, content, &problem)))) {
            leave_out(reading->saved, path, &problem);
        }
        free(content.data);
        free(path);
        free(entries[i]);
    }
    free(entries);
}

void saved_each_in(const struct presenter *presenter, const char *directory, enum report_kind kind,
                   report_visitor *visit, void *context)
{
    read_directory(
        &(struct reading){presenter, kind, kind == REPORT_KINDS, visit, context, NULL, NULL},
        directory);
}

static void append(void *context, struct report *report)
{
    struct saved *saved = context;
    saved->reports = array_grow(saved->reports, saved->report_count, sizeof(void *));
    saved->reports[saved->report_count++] = report;
}

static void keep_if_latest(void *context, struct report *report)
{
    struct saved *saved = context;
    for (size_t i = 0; i < saved->report_count; i++) {
        struct report **other = &saved->reports[i];
        if ((*other)->kind != report->kind || (*other)->id != report->id ||
            (*other)->pid != report->pid)
            continue;
        bool later = report->time_ms >= (*other)->time_ms;
        report_free(later ? *other : report);
        *other = later ? report : *other;
        return;
    }
    append(saved, report);
}

void saved_read(struct saved *saved, const struct presenter *presenter, const char *path)
{
    saved->documents = saved->documents ?: must(json_array());
    struct reading reading = {presenter,        saved_kind(presenter->arguments), .visit = append,
                              .context = saved, .documents = saved->documents,    .saved = saved};
    struct bytes content = {0};
    struct problem problem;
    progress("reading %s", path);
    if (saved_is_directory(path)) {
        reading.visit = keep_if_latest;
        read_directory(&reading, path);
    } else if (!input_read_file(path, SAVED_LIMIT_MIB, &content, &problem) ||
               !read_content(&reading, content, &problem)) {
        fail(EXIT_ERROR, "%s: %s", path, problem.text);
    }
    free(content.data);
    if (saved->report_count + json_array_size(saved->documents) == 0)
        fail(EXIT_ERROR, "%s: it holds no report", path);
    for (size_t i = 0; i < saved->report_count; i++) {
        const char *name = report_kind_names[saved->reports[i]->kind];
        if (reading.kind != REPORT_KINDS && saved->reports[i]->kind != reading.kind)
            fail(EXIT_ERROR, "%s: it holds only a report of %s", path, name);
        if (saved->reports[i]->kind != saved->reports[0]->kind)
            fail(EXIT_ERROR, "%s: a report of %s does not go with one of %s", path, name,
                 report_kind_names[saved->reports[0]->kind]);
    }
}

void saved_free(struct saved *saved)
{
    for (size_t i = 0; i < saved->report_count; i++)
        report_free(saved->reports[i]);
    free(saved->reports);
    json_decref(saved->documents);
    report_free(saved->unread);
}

void saved_check_format(const struct presenter *presenter, const struct report *report,
                        const char *path)
{
    bool of_leaks = report->kind == REPORT_LEAKS;
    if (presenter->format == NULL || (presenter->format->only_leaks && !of_leaks))
        fail(EXIT_ERROR, "%s: a report of %s has no %s form; its formats are %s", path,
             report_kind_names[report->kind], presenter->arguments->format,
             of_leaks ? leak_format_names() : report_format_names());
}
