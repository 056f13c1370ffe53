#include "tools/stats/remedies.h"

#include "tools/io/terminal.h"
#include "tools/stats/document.h"
#include "tools/stats/units.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* One stall, in the process that had it. */
struct evidence {
    const json_t *stall, *stats;
    const json_t *cycles, *delays; /* NULL without a timeline */
};

static bool mostly_under(const struct evidence *evidence, const char *barrier)
{
    return 2 * number_at(value_at(evidence->stats, "cycles_by_barrier"), barrier) >
           number_at(evidence->stats, "cycles");
}

static bool parks(const struct evidence *evidence)
{
    return strcmp(string_at(evidence->stats, "mode"), "park") == 0;
}

/* Outside marking, a parking collector holds allocation back for eviction. */
static bool waited_for_store(const struct evidence *evidence)
{
    if (!parks(evidence) || number_at(evidence->stats, "evicted_bytes") == 0)
        return false;
    double from_ns = 1e3 * number_at(evidence->stall, "start_us");
    double to_ns = from_ns + 1e3 * number_at(evidence->stall, "length_us");
    double marking_ns = 0, sweeping_ns = 0;
    for (size_t i = 0; i < json_array_size(evidence->cycles); i++) {
        const json_t *cycle = json_array_get(evidence->cycles, i);
        double marked_ns = fmin(fmax(number_at(cycle, "marked_ns"), from_ns), to_ns);
        marking_ns += fmax(marked_ns - fmax(number_at(cycle, "start_ns"), from_ns), 0);
        sweeping_ns += fmax(fmin(number_at(cycle, "end_ns"), to_ns) - marked_ns, 0);
    }
    if (marking_ns + sweeping_ns > 0)
        return sweeping_ns > marking_ns;
    return number_at(evidence->stats, "sweep_us") > number_at(evidence->stats, "mark_us");
}

/* An assist marks for a quarter of the target at a time, so one that took far longer had no core,
 * or was waiting for a marker that had none. */
static bool overslept(const struct evidence *evidence)
{
    double from_ns = 1e3 * (number_at(evidence->stall, "start_us") - 1);
    double length_ns = 1e3 * number_at(evidence->stall, "length_us");
    double usual_ns = fmax(4e3 * number_at(evidence->stats, "pause_target_us"), 1e6);
    double overslept_ns = 0;
    for (size_t i = 0; i < json_array_size(evidence->delays); i++) {
        const json_t *delay = json_array_get(evidence->delays, i);
        double offset_ns = number_at(delay, "start_ns") - from_ns;
        if (offset_ns >= 0 && offset_ns < length_ns && number_at(delay, "total_ns") > usual_ns)
            overslept_ns += number_at(delay, "total_ns");
    }
    return overslept_ns > length_ns / 2;
}

static bool near_limit(const struct evidence *evidence)
{
    return 2 * number_at(evidence->stats, "cycles_by_trigger.limit") >
           number_at(evidence->stats, "cycles");
}

static bool has_no_barrier(const struct evidence *evidence)
{
    return mostly_under(evidence, "none");
}

static bool takes_snapshots(const struct evidence *evidence)
{
    return mostly_under(evidence, "snapshot");
}

static bool could_be_optimistic(const struct evidence *evidence)
{
    return parks(evidence) && !mostly_under(evidence, "optimistic");
}

static const char no_barrier[] =
    "Without a barrier, all marking is done in the pause. Use --barrier=auto; 'gleaner doctor' "
    "says which barriers work here.";

/* The first row for the part whose condition holds. Each part ends with one that has none. */
static const struct remedy {
    const char *part;
    bool (*applies)(const struct evidence *evidence);
    const char *cause; /* if not the part itself */
    const char *text;
} remedies[] = {
    {"stop", .text = "A thread stops only once it has a core. Run fewer busy threads than cores, "
                     "lift a CPU quota, or try --markers=1."},
    {"roots", has_no_barrier, .text = no_barrier},
    {"roots", parks,
     .text = "Every thread's stack is scanned in the pause. Run fewer threads, or keep large "
             "buffers off the stacks."},
    {"roots", .text = "Stacks and shared mappings are scanned in the pause. Run fewer threads, or "
                      "use --mode=park, which scans large shared mappings outside it."},
    {"rescan", has_no_barrier, .text = no_barrier},
    {"rescan", could_be_optimistic,
     .text = "The program writes to pages faster than they are rescanned. "
             "--barrier=optimistic rescans none in the pause."},
    {"rescan", .text = "The program changes its heap faster than it is rescanned. Raise --markers "
                       "if cores are idle, or --growth for fewer cycles."},
    {"barrier", has_no_barrier, .text = no_barrier},
    {"barrier", takes_snapshots,
     .text = "A snapshot copies all the page tables. Use --barrier=uffd or --barrier=mprotect."},
    {"barrier", .text = "This work grows with the mappings and page tables. --compare=barrier "
                        "shows whether another barrier needs less."},
    {"eviction", .text = "Leaked pages are swapped for the store's in pauses. Raise --min_heap for "
                         "fewer batches; --mode=collect needs none, if 'gleaner audit' allows it."},
    {"report", .text = "A leak or heap report copies the page tables in a pause. Ask less often, "
                       "or while the program is idle."},
    {"fault", .text = "Writes wait for the barrier's signal handler. Use --barrier=uffd, or when "
                      "parking --barrier=optimistic."},
    {"assist", near_limit,
     .text = "Allocation is held back as the heap nears its limit. Raise --limit."},
    {"assist", waited_for_store, "eviction",
     "The program leaks faster than the store is written. Put --store on a faster disk, or use "
     "--mode=collect if 'gleaner audit' allows it."},
    {"assist", overslept, "cores",
     "An assisting thread, or the marker that it waited for, had no core. Run fewer busy threads "
     "than cores, lift a CPU quota, or raise --growth for fewer assists."},
    {"assist", .text = "The program allocates faster than the collector follows. Give it room with "
                       "a higher --growth or --min_heap, and raise --markers if cores are idle."},
    {"memory", .text = "The kernel refused memory, so a thread waited for a whole cycle. Allow the "
                       "process more, or set --limit below what it may have."},
};

const char *stall_part_phrase(const char *part)
{
    static const char *const phrases[][2] = {
        {"stop", "stopping threads"},      {"rescan", "rescans"}, {"barrier", "the barrier"},
        {"report", "a report's snapshot"}, {"fault", "faults"},   {"assist", "assists"},
        {"memory", "waiting for memory"},
    };
    for (size_t i = 0; i < sizeof phrases / sizeof *phrases; i++)
        if (strcmp(part, phrases[i][0]) == 0)
            return phrases[i][1];
    return part;
}

const char *largest_part(json_t *parts)
{
    const char *largest = NULL;
    const char *part = NULL;
    json_t *time = NULL;
    json_object_foreach(parts, part, time)
    {
        if (json_number_value(time) >
            (largest ? json_number_value(json_object_get(parts, largest)) : 0))
            largest = part;
    }
    return largest;
}

static struct evidence evidence_for(const json_t *stats, const char *key)
{
    const json_t *stall = value_at(stats, key);
    const json_t *processes = value_at(stats, "processes");
    for (size_t i = 0; i < json_array_size(processes); i++) {
        const json_t *process = json_array_get(processes, i);
        if (number_at(process, "stats.pid") == number_at(stall, "pid"))
            return (struct evidence){stall, value_at(process, "stats"), value_at(process, "cycles"),
                                     value_at(process, "delays")};
    }
    return (struct evidence){stall, stats, NULL, NULL};
}

/* Returns the row that it used, or NULL. It never repeats `said`. */
static const struct remedy *add_remedy(json_t *list, const json_t *stats, const char *key,
                                       const char *noun, const struct remedy *said)
{
    struct evidence evidence = evidence_for(stats, key);
    double length_us = number_at(evidence.stall, "length_us");
    double target_us = number_at(evidence.stats, "pause_target_us");
    json_t *parts = value_at(evidence.stall, "parts_us");
    const char *part = largest_part(parts);
    const struct remedy *row = remedies, *end = remedies + sizeof remedies / sizeof *remedies;
    if (part == NULL || length_us <= fmax(target_us, 0))
        return NULL;
    while (row < end &&
           (strcmp(row->part, part) != 0 || (row->applies && !row->applies(&evidence))))
        row++;
    if (row == end || row == said)
        return NULL;
    char *text = text_of(
        "The longest %s, %s, is over the target of %s, and %.0f%% of it went to %s. %s", noun,
        duration_text(length_us).text, duration_text(target_us).text,
        fmin(100 * number_at(parts, part) / length_us, 100), stall_part_phrase(part), row->text);
    json_array_append_new(
        list, json_pack("{ss ss ss}", "of", key, "cause", row->cause ?: row->part, "text", text));
    free(text);
    return row;
}

json_t *remedies_of(const json_t *stats)
{
    json_t *list = must(json_array());
    const struct remedy *said = add_remedy(list, stats, "longest_stall", "stall", NULL);
    add_remedy(list, stats, "longest_pause", "pause", said);
    return list;
}
