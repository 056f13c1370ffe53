#include "scan/runtime/housekeeping.h"

#include "scan/heap/cache.h"
#include "scan/os/proc.h"
#include "scan/os/service.h"
#include "scan/os/text.h"
#include "scan/runtime/scheduler.h"
#include "scan/threads/sigactions.h"

#include <sys/wait.h>

enum { INTERVALS_AHEAD = 8 };

/* In this order, a service thread that comes or goes meanwhile cannot hide one of the program's. */
static bool only_the_leader_is_left(void)
{
    size_t services = gl_service_count(), threads = gl_proc_thread_count();
    return threads == gl_min(services, gl_service_count()) + 1;
}

/* glibc ends the process when its last thread returns. A bare exit call, or a seccomp filter that
 * kills, ends only the thread while ours exist. */
static void exit_if_alone(void)
{
    char line[1024];
    if (!only_the_leader_is_left())
        return;
    gl_proc_read(GL_PROC_LEADER_STAT, line, sizeof line);
    if (*gl_proc_stat_field(line, GL_STAT_STATE) != 'Z' || !only_the_leader_is_left())
        return;
    const char *field = gl_proc_stat_field(line, GL_STAT_EXIT_STATUS);
    int status = (int)gl_read_number(&field, 10);
    if (WIFSIGNALED(status))
        gl_actions_die_by(WTERMSIG(status));
    gl_sys(SYS_exit_group, WEXITSTATUS(status));
}

/* Pages that a growing heap will soon need again are not worth giving back. */
static void age_free_memory(struct gl_heap *heap)
{
    static size_t last_used_bytes;
    size_t used = gl_heap_used_bytes(heap), grown = gl_excess(used, last_used_bytes);
    last_used_bytes = used;
    if (gl_load_relaxed(&heap->chunks.resident_free_count) * GL_CHUNK >= INTERVALS_AHEAD * grown)
        gl_chunks_age(&heap->chunks);
}

void gl_keep_house(void)
{
    struct gl_cycle *cycle = gl_scheduler_cycle();
    gl_caches_age(cycle->heap);
    age_free_memory(cycle->heap);
    if (!gl_throttle_is_watching()) /* the pacer ignores falls for a while, which may be over */
        gl_scheduler_watch_for_fall(cycle->pacer.kept);
    if (cycle->heap->any_wanted)
        gl_cycle_move_pages_when_idle(cycle, gl_parking_recall);
    exit_if_alone();
}
