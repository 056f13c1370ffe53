#include "tools/audit/audit_run.h"

#include "tools/formats/read.h"
#include "tools/formats/write.h"
#include "tools/io/terminal.h"
#include "tools/report/phrases.h"

#include <string.h>

enum { ROWS_MAX = 20, STACKS_MAX = 10, FEW_CYCLES = 10 };

static const char *const conclusions[] = {
    [AUDIT_SAFE] = "safe", [AUDIT_UNSAFE] = "unsafe", [AUDIT_UNKNOWN] = "unknown"};

static const char *const blind_spots[] = {
    "reads of a block that shares its page with a reachable one",
    "code paths and inputs that this run did not exercise",
    "what a process did between its last cycle and an exec or SIGKILL",
};

static const struct {
    const char *name, *cause, *advice;
} doubts[] = {
    [DOUBT_NO_CYCLE] =
        {"no_cycle", "no cycle completed",
         "Run longer, or force cycles with --min_heap=64K --period=10ms. If the program has\n"
         "an allocator of its own, 'gleaner doctor BINARY' says so.\n"},
    [DOUBT_ABANDONED] = {"abandoned", "most cycles of a process were abandoned",
                         "An abandoned cycle judges nothing. The reason is below.\n"},
    [DOUBT_UNWATCHED] = {"unwatched", "reads could not be watched",
                         "A read shows only while its block is in the store and cycles go on. The "
                         "reason is below;\n"
                         "if it is the store, --store=DIR names another directory.\n"},
};

static const char *plural(json_int_t count, const char *ending)
{
    return count == 1 ? "" : ending;
}

static void put_conclusion(FILE *out, const struct audit *audit)
{
    json_int_t cycles = audit_total(audit, "cycles");
    json_int_t wrong = audit_total(audit, "false_verdicts");
    const char *reset = colour(out, COLOUR_RESET);
    fputs("gleaner audit: ", out);
    switch (audit->conclusion) {
    case AUDIT_SAFE:
        fprintf(out, "mode=collect is %ssafe%s for this run: no false verdict in %lld cycle%s.\n",
                colour(out, COLOUR_GREEN), reset, cycles, plural(cycles, "s"));
        if (cycles < FEW_CYCLES)
            fputs("That is little evidence. Run longer, or try --min_heap=64K --period=10ms.\n",
                  out);
        break;
    case AUDIT_UNSAFE:
        fprintf(out, "mode=collect is %sNOT SAFE%s: %lld false verdict%s in %lld cycle%s.\n",
                colour(out, COLOUR_RED), reset, wrong, plural(wrong, "s"), cycles,
                plural(cycles, "s"));
        fputs(
            "The program used blocks that no visible pointer led to, and mode=collect would have\n"
            "reused them. Do not run it with mode=collect.\n",
            out);
        break;
    case AUDIT_UNKNOWN:
        fprintf(out, "%sno verdict%s on mode=collect: %s.\n%s", colour(out, COLOUR_YELLOW), reset,
                doubts[audit->doubt].cause, doubts[audit->doubt].advice);
        break;
    }
    fputs("The default, mode=park, is safe whatever an audit finds: it reuses no leaked block.\n",
          out);
}

static void put_remark(FILE *out, const json_t *process, const char *key, const char *label)
{
    const char *text = json_string_value(json_object_get(process, key));
    if (text == NULL)
        return;
    fprintf(out, "%11s%s: ", "", label);
    put_untrusted(out, text);
    fputc('\n', out);
}

static void put_process(FILE *out, const json_t *process)
{
    const char *program = json_string_value(json_object_get(process, "program"));
    fprintf(out, "%9lld %7lld %10lld %15lld %9lld  ", audit_figure(process, "pid"),
            audit_figure(process, "cycles"), audit_figure(process, "abandoned_cycles"),
            audit_figure(process, "false_verdicts"), audit_figure(process, "suspects"));
    put_untrusted(out, program != NULL ? program : "");
    fputc('\n', out);
    put_remark(out, process, "last_abandoned", "last abandoned because");
    put_remark(out, process, "halted", "stopped collecting because");
    put_remark(out, process, "store_fault", "reads were not watched because");
}

static bool did_anything(const json_t *process)
{
    return audit_figure(process, "cycles") > 0 || audit_figure(process, "abandoned_cycles") > 0 ||
           json_is_string(json_object_get(process, "halted"));
}

/* A script may start thousands of processes. Those that decide the conclusion are always listed. */
static void put_processes(FILE *out, const struct audit *audit)
{
    json_int_t rows = 0, idle = 0, left_out = 0;
    for (size_t i = 0; i < json_array_size(audit->processes); i++) {
        const json_t *process = json_array_get(audit->processes, i);
        bool decisive =
            audit_figure(process, "false_verdicts") > 0 || audit_doubt_about(process) != DOUBT_NONE;
        if (!decisive && !did_anything(process)) {
            idle++;
        } else if (!decisive && rows >= ROWS_MAX) {
            left_out++;
        } else {
            if (rows++ == 0)
                fputs("\n      PID  CYCLES  ABANDONED  FALSE VERDICTS  SUSPECTS  PROGRAM\n", out);
            put_process(out, process);
        }
    }
    if (left_out > 0)
        fprintf(out, "  and %lld more without a false verdict (--format=json lists them)\n",
                left_out);
    if (idle > 0 && rows > 0)
        fprintf(out, "  and %lld process%s with no cycle, which this audit says nothing about\n",
                idle, plural(idle, "es"));
}

static void put_stacks(FILE *out, const struct audit *audit)
{
    size_t count = 0;
    for (size_t i = 0; i < audit->report_count; i++) {
        const struct report *report = audit->reports[i];
        for (size_t k = 0; k < report->in_use_count; k++) {
            if (count++ >= STACKS_MAX)
                continue;
            fprintf(out, "\n%s", colour(out, COLOUR_BOLD));
            put_untrusted(out, report->program);
            fprintf(out, " (pid %lu) used %s%s that looked unreachable\n", report->pid,
                    amount_phrase(report->in_use[k]->figures.used).text, colour(out, COLOUR_RESET));
            write_stack_text(out, report->in_use[k]);
        }
    }
    if (count > STACKS_MAX)
        fprintf(out, "\nNot shown: %s (--format=json lists them).\n",
                counted(count - STACKS_MAX, "more stack").text);
    size_t misjudged = 0;
    for (size_t i = 0; i < json_array_size(audit->processes); i++)
        misjudged += audit_figure(json_array_get(audit->processes, i), "false_verdicts") > 0;
    if (misjudged > audit->report_count)
        fprintf(out, "\nProcesses that gave no stacks, which are written only at exit: %zu.\n",
                misjudged - audit->report_count);
}

static json_t *stacks_json(const struct audit *audit)
{
    json_t *all = must(json_array());
    for (size_t i = 0; i < audit->report_count; i++) {
        const struct report *report = audit->reports[i];
        json_t *entries = entries_json(report, report->in_use, report->in_use_count);
        for (size_t k = 0; k < json_array_size(entries); k++)
            json_object_update_new(
                json_array_get(entries, k),
                json_pack("{sI ss}", "pid", (json_int_t)report->pid, "program", report->program));
        json_array_extend(all, entries);
        json_decref(entries);
    }
    return all;
}

static void put_caveats(FILE *out, const struct audit *audit)
{
    json_int_t suspects = audit_total(audit, "suspects");
    if (suspects > 0)
        fprintf(out,
                "\n%lld suspect%s: judged unreachable, then found reachable by a later cycle.\n"
                "A stray word can do that, and so can a pointer that was hidden for a while.\n",
                suspects, plural(suspects, "s"));
    if (audit->outcome.signal != 0)
        fprintf(out, "\nThe program was ended by signal %d (%s).\n", audit->outcome.signal,
                strsignal(audit->outcome.signal));
    else if (audit->outcome.status != 0)
        fprintf(out, "\nThe program exited with status %d.\n", audit->outcome.status);
    if (audit->still_running > 0)
        fprintf(out, "\nProcesses still running, and counted only so far: %zu.\n",
                audit->still_running);
    if (audit->unreadable > 0)
        fprintf(out, "\nProcesses left out because their stats were cut short: %zu.\n",
                audit->unreadable);
}

void audit_write_text(FILE *out, const struct audit *audit)
{
    put_conclusion(out, audit);
    put_processes(out, audit);
    put_stacks(out, audit);
    put_caveats(out, audit);
    if (audit->conclusion == AUDIT_UNKNOWN)
        return;
    fputs("\nAn audit cannot see:\n", out);
    for (size_t i = 0; i < sizeof(blind_spots) / sizeof(*blind_spots); i++)
        fprintf(out, "  - %s\n", blind_spots[i]);
}

void audit_write_json(FILE *out, const struct audit *audit)
{
    static const char *const totals[] = {"cycles", "abandoned_cycles", "false_verdicts",
                                         "suspects"};
    json_t *document = must(json_pack(
        "{si ss ss si sI sI}", "version", 1, "kind", "audit", "verdict",
        conclusions[audit->conclusion], "exit_status", audit->outcome.status, "running_processes",
        (json_int_t)audit->still_running, "unreadable_processes", (json_int_t)audit->unreadable));
    for (size_t i = 0; i < sizeof(totals) / sizeof(*totals); i++)
        json_object_set_new(document, totals[i], json_integer(audit_total(audit, totals[i])));
    json_t *unseen = must(json_array());
    for (size_t i = 0; i < sizeof(blind_spots) / sizeof(*blind_spots); i++)
        json_array_append_new(unseen, json_string(blind_spots[i]));
    json_object_set_new(document, "cannot_see", unseen);
    json_object_set_new(document, "doubt", json_string(doubts[audit->doubt].name) ?: json_null());
    json_object_set_new(document, "in_use", stacks_json(audit));
    json_object_set(document, "processes", audit->processes);
    json_dumpf(document, out, JSON_INDENT(2));
    fputc('\n', out);
    json_decref(document);
}

static const char *text_at(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key)) ?: "";
}

/* Each stack becomes a report of its own. */
static void read_saved_stacks(struct audit *audit, const json_t *entries)
{
    for (size_t i = 0; i < json_array_size(entries); i++) {
        json_t *entry = json_copy(json_array_get(entries, i));
        json_object_del(entry, "owner");
        json_t *root =
            json_pack("{si si si s[] sI ss s[o]}", "version", SAVED_VERSION, "leaked_bytes", 0,
                      "leaked_blocks", 0, "leaks", "pid", audit_figure(entry, "pid"), "program",
                      text_at(entry, "program"), "in_use", entry);
        struct problem problem;
        struct report *report = read_json(root, &problem);
        json_decref(root);
        if (report == NULL) {
            notice("stack %zu of the audit is left out: %s", i + 1, problem.text);
            continue;
        }
        audit->reports = array_grow(audit->reports, audit->report_count, sizeof(void *));
        audit->reports[audit->report_count++] = report;
    }
}

void audit_write_saved(FILE *out, const json_t *document)
{
    int conclusion = name_index(conclusions, AUDIT_UNKNOWN, text_at(document, "verdict"));
    struct audit audit = {.conclusion =
                              conclusion >= 0 ? (enum conclusion)conclusion : AUDIT_UNKNOWN,
                          .doubt = DOUBT_UNWATCHED,
                          .outcome.status = (int)audit_figure(document, "exit_status"),
                          .processes = json_incref(json_object_get(document, "processes")),
                          .still_running = (size_t)audit_figure(document, "running_processes"),
                          .unreadable = (size_t)audit_figure(document, "unreadable_processes")};
    while (audit.doubt > DOUBT_NO_CYCLE &&
           strcmp(doubts[audit.doubt].name, text_at(document, "doubt")) != 0)
        audit.doubt--;
    read_saved_stacks(&audit, json_object_get(document, "in_use"));
    audit_write_text(out, &audit);
    audit_free(&audit);
}
