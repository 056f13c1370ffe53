#include "tools/pauses/live.h"

#include "scan/os/sys.h"
#include "tools/control/client.h"
#include "tools/io/terminal.h"
#include "tools/stats/document.h"
#include "tools/stats/interval.h"
#include "tools/stats/merge.h"

#include <signal.h>
#include <string.h>

#define LOOK_AGAIN_NS (100 * GL_MS)

static json_t *read_events(pid_t pid)
{
    struct problem problem;
    char *text = control_events(pid, &problem);
    if (text == NULL)
        fail(EXIT_ERROR, "%s", problem.text);
    json_t *events = document_parse(text, strlen(text), "events", &problem);
    if (events == NULL)
        fail(EXIT_ERROR, "cannot use the record of process %d: %s", pid, problem.text);
    /* In a container, the process knows itself by another number. */
    json_object_set_new(value_at(events, "stats"), "pid", json_integer(pid));
    return events;
}

static void wait_beside(pid_t pid, uint64_t duration_ns)
{
    sigset_t interrupt, original;
    sigemptyset(&interrupt);
    sigaddset(&interrupt, SIGINT);
    sigprocmask(SIG_BLOCK, &interrupt, &original);
    progress("measuring process %d; Ctrl-C ends it early", pid);
    for (uint64_t start_ns = gl_now_ns(), done_ns = 0; done_ns < duration_ns;
         done_ns = gl_now_ns() - start_ns) {
        struct timespec step = {.tv_nsec = (long)gl_min(duration_ns - done_ns, LOOK_AGAIN_NS)};
        if (sigtimedwait(&interrupt, NULL, &step) > 0)
            break;
        if (!process_is_running(pid))
            fail(EXIT_ERROR,
                 "process %d exited while it was measured; events=FILE keeps a record past the end",
                 pid);
    }
    progress_clear();
    sigprocmask(SIG_SETMASK, &original, NULL);
}

static json_t *read_interval(pid_t pid, uint64_t duration_ns)
{
    json_t *before = read_events(pid);
    if (number_at(before, "stats.warmup_us") > number_at(before, "stats.elapsed_us"))
        fail(EXIT_ERROR, "process %d is still in its warm-up, and counts no pauses yet", pid);
    wait_beside(pid, duration_ns);
    json_t *events = read_events(pid);
    if (!json_equal(value_at(events, "start_ns"), value_at(before, "start_ns")))
        fail(EXIT_ERROR, "process %d started another program while it was measured", pid);
    if (!interval_narrow(events, before))
        json_object_set_new(
            value_at(events, "stats"), "advice",
            json_string("The timeline filled up, so the longest stall and the utilisation "
                        "cover only its latest events. Use a shorter --duration."));
    json_decref(before);
    return events;
}

json_t *live_pauses(pid_t pid, uint64_t duration_ns)
{
    struct merge *merge = merge_begin();
    merge_add(merge, duration_ns > 0 ? read_interval(pid, duration_ns) : read_events(pid));
    return merge_end(merge);
}
