#include "tools/audit.h"

#include "tools/terminal.h"

#include <string.h>

enum { ROWS_MAX = 20, FEW_CYCLES = 10 };

static const char *const blind_spots[] = {
    "a block that the program only reads through a hidden pointer",
    "code paths and inputs that this run did not exercise",
    "what a process did between its last cycle and an exec or SIGKILL",
};

static json_int_t figure(const json_t *process, const char *key)
{
    return json_integer_value(json_object_get(process, key));
}

static const char *plural(json_int_t count, const char *ending)
{
    return count == 1 ? "" : ending;
}

static void put_verdict(FILE *out, const struct audit *audit)
{
    json_int_t cycles = audit_total(audit, "cycles");
    json_int_t wrong = audit_total(audit, "false_verdicts");
    const char *reset = colour(out, COLOUR_RESET);
    fputs("gleaner audit: ", out);
    switch (audit->verdict) {
    case VERDICT_SAFE:
        fprintf(out, "%ssafe%s for this run: no false verdict in %lld cycle%s.\n",
                colour(out, COLOUR_GREEN), reset, cycles, plural(cycles, "s"));
        if (cycles < FEW_CYCLES)
            fputs("That is little evidence. Run longer, or try --min_heap=64K --period=10ms.\n",
                  out);
        break;
    case VERDICT_UNSAFE:
        fprintf(out, "%sNOT SAFE%s: %lld false verdict%s in %lld cycle%s.\n",
                colour(out, COLOUR_RED), reset, wrong, plural(wrong, "s"), cycles,
                plural(cycles, "s"));
        fputs(
            "The program used blocks that no visible pointer led to, and mode=collect would have\n"
            "reclaimed them. Do not run it with mode=collect; mode=report is harmless.\n",
            out);
        break;
    case VERDICT_UNKNOWN:
        fprintf(out, "%sno verdict%s: no cycle completed.\n", colour(out, COLOUR_YELLOW), reset);
        fputs("Run longer, or force cycles with --min_heap=64K --period=10ms. If the program has\n"
              "an allocator of its own, 'gleaner doctor BINARY' says so.\n",
              out);
        break;
    }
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
    fprintf(out, "%9lld %7lld %10lld %15lld %9lld  ", figure(process, "pid"),
            figure(process, "cycles"), figure(process, "abandoned_cycles"),
            figure(process, "false_verdicts"), figure(process, "suspects"));
    put_untrusted(out, program != NULL ? program : "");
    fputc('\n', out);
    put_remark(out, process, "last_abandoned", "last abandoned because");
    put_remark(out, process, "halted", "stopped collecting because");
}

static bool did_anything(const json_t *process)
{
    return figure(process, "cycles") > 0 || figure(process, "abandoned_cycles") > 0 ||
           json_is_string(json_object_get(process, "halted"));
}

/* A script may start thousands of processes. Those with a false verdict are always listed. */
static void put_processes(FILE *out, const struct audit *audit)
{
    json_int_t rows = 0, idle = 0, left_out = 0;
    for (size_t i = 0; i < json_array_size(audit->processes); i++) {
        const json_t *process = json_array_get(audit->processes, i);
        bool guilty = figure(process, "false_verdicts") > 0;
        if (!guilty && !did_anything(process)) {
            idle++;
        } else if (!guilty && rows >= ROWS_MAX) {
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
    put_verdict(out, audit);
    put_processes(out, audit);
    put_caveats(out, audit);
    if (audit->verdict == VERDICT_UNKNOWN)
        return;
    fputs("\nAn audit cannot see:\n", out);
    for (size_t i = 0; i < sizeof(blind_spots) / sizeof(*blind_spots); i++)
        fprintf(out, "  - %s\n", blind_spots[i]);
}

void audit_write_json(FILE *out, const struct audit *audit)
{
    static const char *const verdicts[] = {
        [VERDICT_SAFE] = "safe", [VERDICT_UNSAFE] = "unsafe", [VERDICT_UNKNOWN] = "unknown"};
    static const char *const totals[] = {"cycles", "abandoned_cycles", "false_verdicts",
                                         "suspects"};
    json_t *document = must(json_pack(
        "{si ss ss si sI sI}", "version", 1, "kind", "audit", "verdict", verdicts[audit->verdict],
        "exit_status", audit->outcome.status, "running_processes", (json_int_t)audit->still_running,
        "unreadable_processes", (json_int_t)audit->unreadable));
    for (size_t i = 0; i < sizeof(totals) / sizeof(*totals); i++)
        json_object_set_new(document, totals[i], json_integer(audit_total(audit, totals[i])));
    json_t *unseen = must(json_array());
    for (size_t i = 0; i < sizeof(blind_spots) / sizeof(*blind_spots); i++)
        json_array_append_new(unseen, json_string(blind_spots[i]));
    json_object_set_new(document, "cannot_see", unseen);
    json_object_set(document, "processes", audit->processes);
    json_dumpf(document, out, JSON_INDENT(2));
    fputc('\n', out);
    json_decref(document);
}
