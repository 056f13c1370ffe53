/* A thread may be stopped or interrupted anywhere, so nobody waits for the runs: an event is
 * queued, and whoever finds them free works off the queue. Results go out through rings too, from
 * which a reader gets a whole one. */
#include "scan/stats/longest.h"

#include "scan/stats/event_ring.h"

enum { STALL_WORDS = sizeof(struct gl_stall) / sizeof(uint64_t), QUEUED = 256, PUBLISHED = 4 };

#define STALL_RING(name, size)                                        \
    static _Atomic uint64_t name##_slots[(size) * (1 + STALL_WORDS)]; \
    static struct gl_event_ring name = {                              \
        .slots = name##_slots, .capacity = (size), .item_words = STALL_WORDS}

STALL_RING(queue, QUEUED);
STALL_RING(longest_stalls, PUBLISHED);
STALL_RING(longest_pauses, PUBLISHED);

/* Whoever sets `busy` owns the other two. */
static _Atomic bool busy;
static uint64_t next_queued;
static struct gl_stall_runs runs;

void gl_longest_restart(void)
{
    if (gl_load_relaxed(&queue.pushed) == 0 && gl_load_relaxed(&longest_pauses.pushed) == 0 &&
        !gl_load_relaxed(&busy))
        return; /* Most processes never touch these pages. */
    gl_event_ring_restart(&queue);
    gl_event_ring_restart(&longest_stalls);
    gl_event_ring_restart(&longest_pauses);
    runs = (struct gl_stall_runs){0};
    busy = false;
}

static void work_off_queue(void)
{
    if (atomic_exchange(&busy, true))
        return;
    struct gl_stall event;
    for (;; next_queued++) {
        struct gl_range kept = gl_event_ring_kept(&queue);
        next_queued = gl_max(next_queued, kept.start);
        if (next_queued >= kept.end || !gl_event_ring_read(&queue, next_queued, &event))
            break;
        if (gl_stall_runs_add(&runs, event))
            gl_event_ring_push(&longest_stalls, &runs.longest);
    }
    busy = false;
}

static struct gl_stall latest_in(const struct gl_event_ring *ring)
{
    struct gl_stall stall;
    for (struct gl_range kept = {0};;) {
        struct gl_range now = gl_event_ring_kept(ring);
        if (now.end == kept.end)
            return (struct gl_stall){0};
        kept = now; /* If the writer laps this reader, it tries again. */
        for (uint64_t number = kept.end; number-- > kept.start;)
            if (gl_event_ring_read(ring, number, &stall))
                return stall;
    }
}

struct gl_stall gl_longest_pause(void)
{
    return latest_in(&longest_pauses);
}

struct gl_stall gl_longest_stall(void)
{
    work_off_queue();
    struct gl_stall stall = latest_in(&longest_stalls), pause = gl_longest_pause();
    /* The pause may still be in the queue. */
    return gl_stall_length_ns(&stall) >= gl_stall_length_ns(&pause) ? stall : pause;
}

static void add(const struct gl_stall *event)
{
    gl_event_ring_push(&queue, event);
    work_off_queue();
}

void gl_longest_add_pause(const struct gl_pause_record *pause)
{
    struct gl_stall event = gl_stall_of_pause(pause), longest = gl_longest_pause();
    if (pause->total_ns > gl_stall_length_ns(&longest))
        gl_event_ring_push(&longest_pauses, &event);
    add(&event);
}

void gl_longest_add_delay(enum gl_delay_kind kind, uint64_t start_ns, uint64_t duration_ns)
{
    struct gl_stall event = gl_stall_of_delay(kind, start_ns, duration_ns);
    add(&event);
}
