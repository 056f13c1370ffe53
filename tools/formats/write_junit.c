/* A suite for the process, with a failed case for each bug, or else one case that passed.
 * A process that was not checked is a skipped case. */
#include "tools/formats/write.h"
#include "tools/io/terminal.h"
#include "tools/report/frames.h"
#include "tools/report/phrases.h"

#include <stdlib.h>
#include <string.h>

/* `text` is UTF-8, in which XML forbids control characters, U+FFFE and U+FFFF. */
static void put_xml(FILE *stream, const char *text)
{
    for (const unsigned char *at = (const unsigned char *)text; *at != '\0'; at++) {
        if (at[0] == 0xef && at[1] == 0xbf && at[2] >= 0xbe) {
            fputs(at[2] == 0xbe ? "\\ufffe" : "\\uffff", stream);
            at += 2;
        } else if (*at < ' ' && *at != '\n') {
            fprintf(stream, "\\x%02x", *at);
        } else {
            fprintf(stream, strchr("<>&\"", *at) != NULL ? "&#%d;" : "%c", *at);
        }
    }
}

static void put_attribute(FILE *stream, const char *name, const char *value)
{
    fprintf(stream, " %s=\"", name);
    put_xml(stream, value);
    fputc('"', stream);
}

static void open_case(FILE *stream, const struct report *report, const char *name)
{
    fputs("    <testcase", stream);
    put_attribute(stream, "classname", report->program);
    put_attribute(stream, "name", name);
}

/* The number keeps apart the bugs of one line, which some servers would take for one case. */
static void put_failure(FILE *stream, const struct report *report, const struct bug *bug,
                        size_t number)
{
    char *label = entry_label(bug->root), *name = text_of("leak %zu: %s", number, label);
    open_case(stream, report, name);
    free(name);
    free(label);
    const struct frame *site = stack_site(bug->root->stack);
    if (site != NULL && site->line > 0) {
        put_attribute(stream, "file", site->file);
        fprintf(stream, " line=\"%u\"", site->line);
    }
    char *title = bug_title(report, bug);
    fprintf(stream, ">\n      <failure type=\"%s\" message=\"%s\">", bug_kind_name(bug), title);
    free(title);
    char *text = NULL;
    size_t size = 0;
    FILE *memory = must(open_memstream(&text, &size));
    write_bug_text(memory, report, bug);
    fclose(memory);
    put_xml(stream, text);
    free(text);
    fputs("</failure>\n    </testcase>\n", stream);
}

static void put_unchecked(FILE *stream, const struct report *report, const struct process_row *row)
{
    char *name = text_of("process %lu: %s", row->pid, row->program);
    open_case(stream, report, name);
    free(name);
    fputs("><skipped", stream);
    put_attribute(stream, "message", row->unchecked);
    fputs("/></testcase>\n", stream);
}

static void put_summary(FILE *stream, const struct report *report)
{
    char *headline = report_headline(report), **notes = report_notes(report);
    fputs("    <system-out>", stream);
    put_xml(stream, headline);
    for (char **note = notes; *note != NULL; note++) {
        fputc('\n', stream);
        put_xml(stream, *note);
    }
    char *appendix = report_appendix(report, !report->strict);
    put_xml(stream, appendix);
    free(appendix);
    fputs("</system-out>\n", stream);
    notes_free(notes);
    free(headline);
}

void write_junit(FILE *stream, const struct report *report)
{
    struct bugs bugs = bugs_of(report, report->entries, report->entry_count);
    size_t resources = report->strict ? report->resource_count : 0,
           failures = bugs.count + resources;
    size_t unchecked = report_unchecked_count(report);
    bool doubtful = *report->turned_off != '\0' || unchecked > 0;
    bool passed = failures == 0;
    fputs("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n  <testsuite", stream);
    put_attribute(stream, "name", report->program);
    fprintf(stream, " tests=\"%zu\" failures=\"%zu\" errors=\"0\" skipped=\"%zu\" time=\"%.3f\">\n",
            failures + passed + unchecked, failures, (passed && doubtful) + unchecked,
            (double)report->uptime_ms / 1e3);
    for (size_t i = 0; i < bugs.count; i++)
        put_failure(stream, report, &bugs.items[i], i + 1);
    for (size_t i = 0; i < resources; i++)
        put_failure(stream, report, &(struct bug){.root = report->resources[i]},
                    bugs.count + i + 1);
    if (passed) {
        open_case(stream, report, "no leaks");
        fputs(doubtful ? "><skipped/></testcase>\n" : "/>\n", stream);
    }
    for (size_t i = 0; i < report->process_count; i++)
        if (*report->processes[i].unchecked != '\0')
            put_unchecked(stream, report, &report->processes[i]);
    put_summary(stream, report);
    fputs("  </testsuite>\n</testsuites>\n", stream);
    bugs_free(&bugs);
}
