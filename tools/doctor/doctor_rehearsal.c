/* doctor_rehearsal.c - runs a program that leaks under the collector, and reports the result. */
#include "preload/api/gleaner.h"
#include "scan/os/sys.h"
#include "tools/doctor/doctor.h"
#include "tools/io/input.h"
#include "tools/io/terminal.h"
#include "tools/launch/launch.h"
#include "tools/stats/document.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { LEAK_BLOCKS = 1024, BLOCK_BYTES = 4000, STATS_LIMIT_MIB = 1 };

void leak_for_rehearsal(void)
{
    static void *volatile last;
    for (int i = 0; i < LEAK_BLOCKS; i++)
        last = memset(must(malloc(BLOCK_BYTES)), 1, BLOCK_BYTES);
    free(last);
    gleaner_collect();
}

static const char *barrier_used(const json_t *stats)
{
    const char *name = NULL;
    json_t *cycles = NULL;
    json_object_foreach(value_at(stats, "cycles_by_barrier"), name, cycles)
    {
        if (json_number_value(cycles) > 0)
            return name;
    }
    return NULL;
}

static void judge(struct findings *findings, const json_t *stats)
{
    const char *barrier = barrier_used(stats), *halted = string_at(stats, "halted");
    const char *fault = string_at(stats, "store_fault");
    if (*halted != '\0')
        findings_add(findings, "rehearsal", HEALTH_WARNING, "the collector halted: %s", halted);
    else if (barrier == NULL)
        findings_add(findings, "rehearsal", HEALTH_WARNING, "no cycle completed: %s",
                     string_at(stats, "last_abandoned"));
    else if (*fault != '\0')
        findings_add(findings, "rehearsal", HEALTH_WARNING, "a leak stayed in RAM: %s", fault);
    else
        findings_add(findings, "rehearsal", HEALTH_OK, "a leak was %s, with barrier=%s",
                     number_at(stats, "reclaimed_bytes") > 0 ? "given back" : "kept", barrier);
}

/* The figures go to a file in memory, since a container may have no directory to write to. */
static void run(struct findings *findings, struct launch launch, int fd)
{
    char *required =
        text_of("stats=/proc/%d/fd/%d:log=/dev/null:events=none:dump=none", getpid(), fd);
    launch.required = required;
    struct outcome outcome = launch_wait(&launch);
    free(required);
    struct problem problem;
    struct bytes text = {0};
    input_read(fd, STATS_LIMIT_MIB, &text, &problem);
    json_t *stats = document_parse(text.data, text.size, "stats", &problem);
    if (outcome.signal != 0)
        findings_add(findings, "rehearsal", HEALTH_FATAL, "a program that leaks was killed: %s",
                     strsignal(outcome.signal));
    else if (stats == NULL)
        findings_add(findings, "rehearsal", HEALTH_WARNING, "it left no figures: %s", problem.text);
    else
        judge(findings, stats);
    json_decref(stats);
}

void rehearse(struct findings *findings, const char *flags)
{
    char *library = launch_find_library(), *self = realpath("/proc/self/exe", NULL);
    int fd = (int)gl_sys(SYS_memfd_create, "stats", 0);
    char *program[] = {self, "doctor", "--leak", NULL};
    if (library != NULL && self != NULL && fd >= 0)
        run(findings, (struct launch){program, "control=0", flags, .quiet = true}, fd);
    else
        findings_add(findings, "rehearsal", HEALTH_WARNING, "left out, for want of %s",
                     fd < 0 ? "memfd_create" : "the library");
    gl_close(&fd);
    free(self);
    free(library);
}
