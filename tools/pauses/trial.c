#include "tools/pauses/trial.h"

#include "scan/os/sys.h"
#include "tools/io/input.h"
#include "tools/io/terminal.h"
#include "tools/launch/scratch.h"
#include "tools/stats/document.h"
#include "tools/stats/merge.h"

#include <stdlib.h>
#include <string.h>

enum { EVENTS_LIMIT_MIB = 32 }; /* several times the most that the library writes */

static json_t *gather(const char *directory, const struct outcome *outcome)
{
    struct scratch_file *files = NULL;
    size_t count = scratch_list(directory, "events", outcome->pid, &files);
    if (count == 0 || files[0].pid != outcome->pid)
        notice("process %d left no record: %s", outcome->pid,
               outcome->signal != 0
                   ? "a signal killed it ('gleaner stats PID' reads a program while it runs)"
                   : "it ended by a raw exit_group, as Go programs do, did not load the collector, "
                     "or could not write to $TMPDIR");
    struct merge *merge = merge_begin();
    for (size_t i = 0; i < count; i++) {
        if (count > 1)
            progress("reading process %zu of %zu", i + 1, count);
        struct problem problem;
        struct bytes text = {0};
        input_read_file(files[i].path, EVENTS_LIMIT_MIB, &text, &problem);
        json_t *events = document_parse(text.data, text.size, "events", &problem);
        if (events != NULL)
            merge_add(merge, events);
        else
            notice("process %d is left out, as its record is damaged: %s", files[i].pid,
                   problem.text);
    }
    progress_clear();
    scratch_list_free(files, count);
    return merge_end(merge);
}

static char *advise(const json_t *pauses, const struct gl_options *options)
{
    if (*string_at(pauses, "halted") != '\0')
        return text_of("No cycle ran, as the collector halted: %s.", string_at(pauses, "halted"));
    if (number_at(pauses, "abandoned_cycles") > 0)
        return text_of("No cycle completed. The last was abandoned: %s.",
                       string_at(pauses, "last_abandoned"));
    if (options->growth_percent == GL_OFF)
        return text_of("No cycle ran, as growth is off. To force some, add --growth=100.");
    if (options->free == GL_FREE_NOW)
        return text_of("No cycle ran: what the program frees does not count towards one. To force "
                       "some, add --free=ignore, and for a small program --min_heap=256K.");
    size_t smaller_kib = (size_t)number_at(pauses, "peak_heap_bytes") / 8 / GL_KIB;
    if (smaller_kib == 0)
        return text_of("No cycle ran: the program allocates next to nothing.");
    return text_of("No cycle ran: the heap stayed too small. To force some, add --min_heap=%zuK.",
                   smaller_kib);
}

json_t *trial_run(struct launch launch, struct load *load, struct outcome *outcome)
{
    const char *directory = NULL;
    load_attach(load, &launch);
    *outcome = launch_capturing(launch, "events", &directory);
    load_finish(load, outcome);
    json_t *pauses = gather(directory, outcome);
    json_object_set(pauses, "load", load->result);
    json_object_set_new(pauses, "exit_status", json_integer(outcome->status));
    json_object_set_new(pauses, "options", json_string(launch.flags));
    if (pauses != NULL && number_at(pauses, "cycles") == 0) {
        struct gl_options options;
        launch_options(&launch, &options);
        char *advice = advise(pauses, &options);
        json_object_set_new(pauses, "advice", json_string(advice));
        free(advice);
    }
    return pauses;
}
