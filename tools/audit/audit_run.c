/* audit_run.c - runs a program under mode=audit and judges from its processes' stats. Their
 * dumps name the stacks. */
#include "tools/audit/audit_run.h"

#include "tools/control/client.h"
#include "tools/formats/read.h"
#include "tools/io/records.h"
#include "tools/io/terminal.h"
#include "tools/launch/scratch.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { READ_TRIES = 5, READ_GAP_US = 20000 };

/* A daemon that outlives the started process may be in the middle of rewriting its file. */
static json_t *read_stats(const struct scratch_file *file)
{
    for (int tries = 0; tries < READ_TRIES; tries++, usleep(READ_GAP_US)) {
        json_t *stats = json_load_file(file->path, JSON_DISABLE_EOF_CHECK, NULL);
        if (json_is_integer(json_object_get(stats, "false_verdicts")))
            return stats;
        json_decref(stats);
    }
    return NULL;
}

json_int_t audit_figure(const json_t *process, const char *key)
{
    return json_integer_value(json_object_get(process, key));
}

/* The audit takes over the stats and dump options, so it writes the files that the user asked for.
 */
static void keep(const struct audit *audit, const json_t *process, const char *pattern,
                 struct bytes content)
{
    if (*pattern == '\0')
        return;
    const char *program = json_string_value(json_object_get(process, "program")) ?: "";
    pid_t pid = (pid_t)audit_figure(process, "pid");
    char path[GL_PATH_MAX];
    bool named = gl_options_expand_path(pattern, pid, program, pid != audit->outcome.pid, path,
                                        sizeof(path));
    FILE *file = named ? fopen(path, "w") : NULL;
    bool written = file != NULL && fwrite(content.data, 1, content.size, file) == content.size;
    if (file == NULL || fclose(file) != 0 || !written)
        notice("cannot write %s for process %d", named ? path : pattern, pid);
}

static void keep_stats(const struct audit *audit, const json_t *stats, const char *pattern)
{
    char *text = must(json_dumps(stats, JSON_INDENT(2)));
    keep(audit, stats, pattern, (struct bytes){text, strlen(text)});
    free(text);
}

static void add_report(struct audit *audit, struct report *report)
{
    size_t kept = 0;
    for (size_t i = 0; i < report->in_use_count; i++)
        if (report->in_use[i]->figures.used.blocks > 0)
            report->in_use[kept++] = report->in_use[i];
    report->in_use_count = kept;
    report->entry_count = 0;
    report_finish(report, BY_BYTES);
    audit->reports = array_grow(audit->reports, audit->report_count, sizeof(void *));
    audit->reports[audit->report_count++] = report;
}

/* A process that was killed, or that called exec, wrote no dump. */
static void read_dump(struct audit *audit, const json_t *stats, const char *stats_path,
                      const char *pattern, struct symbols *symbols)
{
    bool misjudged = audit_figure(stats, "false_verdicts") > 0;
    if (!misjudged && *pattern == '\0')
        return;
    const char *name = strrchr(stats_path, '/');
    char *path = text_of("%.*s/dump%s", (int)(name - stats_path), stats_path, strchr(name, '.'));
    struct bytes dump;
    struct problem problem;
    bool found = input_read_file(path, STREAM_LIMIT_MIB, &dump, &problem);
    free(path);
    if (!found)
        return;
    keep(audit, stats, pattern, dump);
    struct report *report = misjudged ? read_raw(dump, REPORT_LEAKS, symbols, &problem) : NULL;
    if (report != NULL)
        add_report(audit, report);
    else if (misjudged)
        notice("no stacks from process %lld: %s", audit_figure(stats, "pid"), problem.text);
    free(dump.data);
}

static void gather(struct audit *audit, const char *directory, const struct gl_options *wanted,
                   struct symbols *symbols)
{
    struct scratch_file *files = NULL;
    size_t count = scratch_list(directory, "stats", audit->outcome.pid, &files);
    for (size_t i = 0; i < count; i++) {
        json_t *stats = read_stats(&files[i]);
        if (stats == NULL) {
            audit->unreadable++;
            continue;
        }
        keep_stats(audit, stats, wanted->stats);
        read_dump(audit, stats, files[i].path, wanted->dump, symbols);
        if (i == 0 || files[i].pid != files[i - 1].pid)
            audit->still_running += process_is_running(files[i].pid);
        json_array_append_new(audit->processes, stats);
    }
    scratch_list_free(files, count);
}

json_int_t audit_total(const struct audit *audit, const char *key)
{
    json_int_t total = 0;
    for (size_t i = 0; i < json_array_size(audit->processes); i++)
        total += audit_figure(json_array_get(audit->processes, i), key);
    return total;
}

enum doubt audit_doubt_about(const json_t *process)
{
    if (audit_figure(process, "abandoned_cycles") > audit_figure(process, "cycles"))
        return DOUBT_ABANDONED;
    bool stopped_looking = json_is_string(json_object_get(process, "halted")) &&
                           audit_figure(process, "parked_bytes") > 0;
    bool not_stored = json_is_string(json_object_get(process, "store_fault"));
    return stopped_looking || not_stored ? DOUBT_UNWATCHED : DOUBT_NONE;
}

/* Each process is judged alone. In a total, the cycles of a script's helpers could hide that its
 * server completed none. */
static enum doubt find_doubt(const struct audit *audit)
{
    enum doubt doubt = DOUBT_NONE;
    for (size_t i = 0; doubt == DOUBT_NONE && i < json_array_size(audit->processes); i++)
        doubt = audit_doubt_about(json_array_get(audit->processes, i));
    return doubt == DOUBT_NONE && audit_total(audit, "cycles") == 0 ? DOUBT_NO_CYCLE : doubt;
}

static void judge(struct audit *audit)
{
    if (audit_total(audit, "false_verdicts") > 0) {
        audit->conclusion = AUDIT_UNSAFE;
        return;
    }
    audit->doubt = find_doubt(audit);
    audit->conclusion = audit->doubt == DOUBT_NONE ? AUDIT_SAFE : AUDIT_UNKNOWN;
}

struct audit audit_run(struct launch launch, const struct gl_options *wanted,
                       const char *debug_directory)
{
    const char *directory = scratch_create();
    /* Without the stamp, an exec or a reused pid would overwrite a false verdict. */
    char *required =
        text_of("mode=audit:stats=%s/stats.%%p.%%t:dump=%s/dump.%%p.%%t", directory, directory);
    launch.required = required;
    struct audit audit = {.outcome = launch_wait(&launch), .processes = must(json_array())};
    free(required);

    struct symbols *symbols = symbols_new((struct search){0, debug_directory});
    gather(&audit, directory, wanted, symbols);
    symbols_free(symbols);
    judge(&audit);
    return audit;
}

void audit_free(struct audit *audit)
{
    json_decref(audit->processes);
    for (size_t i = 0; i < audit->report_count; i++)
        report_free(audit->reports[i]);
    free(audit->reports);
}
