#include "scan/stats/utilisation.h"

const uint64_t gl_window_ns[GL_WINDOWS] = {
    1 * GL_MS,  2 * GL_MS,   5 * GL_MS,   10 * GL_MS,  20 * GL_MS,
    50 * GL_MS, 100 * GL_MS, 200 * GL_MS, 500 * GL_MS, 1000 * GL_MS,
};
const uint64_t gl_delay_window_ns[GL_DELAY_WINDOWS] = {1 * GL_MS, 10 * GL_MS, 100 * GL_MS};

enum { SLOTS_PER_WINDOW = 20, MILLION = 1000000 };

/* A slot holds the low bits of its number above its lost time, so that one exchange both takes
 * it over from an earlier lap and adds to it. */
enum { LOST_BITS = 24 };
#define LOST_MASK ((UINT64_C(1) << LOST_BITS) - 1)

static uint64_t lost_in_slot(uint64_t word, uint64_t number)
{
    return (word & ~LOST_MASK) == number << LOST_BITS ? word & LOST_MASK : 0;
}

static void add_to_slot(_Atomic uint64_t *slots, uint64_t number, uint64_t lost_ns,
                        uint64_t slot_ns)
{
    _Atomic uint64_t *slot = &slots[number % GL_DELAY_SLOTS];
    uint64_t word = gl_load_relaxed(slot);
    uint64_t sum_ns = 0;
    do
        sum_ns = gl_min(lost_in_slot(word, number) + lost_ns, slot_ns);
    while (!atomic_compare_exchange_weak(slot, &word, number << LOST_BITS | sum_ns));
}

static uint64_t lost_in_window_ending_with(const _Atomic uint64_t *slots, uint64_t last)
{
    uint64_t lost_ns = 0;
    for (uint64_t number = gl_excess(last + 1, SLOTS_PER_WINDOW); number <= last; number++)
        lost_ns += lost_in_slot(gl_load_relaxed(&slots[number % GL_DELAY_SLOTS]), number);
    return lost_ns;
}

void gl_utilisation_add_delay(struct gl_utilisation *utilisation, uint64_t start_ns,
                              uint64_t duration_ns)
{
    for (size_t window = 0; window < GL_DELAY_WINDOWS; window++) {
        _Atomic uint64_t *most_lost = &utilisation->most_lost_ns[window];
        _Atomic uint64_t *slots = utilisation->slots[window];
        uint64_t window_ns = gl_delay_window_ns[window];
        gl_keep_highest(most_lost, gl_min(duration_ns, window_ns));
        if (gl_load_relaxed(most_lost) == window_ns)
            continue; /* It can get no worse. */

        uint64_t slot_ns = window_ns / SLOTS_PER_WINDOW;
        uint64_t end_ns = start_ns + duration_ns;
        for (uint64_t from_ns = start_ns; from_ns < end_ns;) {
            uint64_t number = from_ns / slot_ns;
            uint64_t to_ns = gl_min((number + 1) * slot_ns, end_ns);
            add_to_slot(slots, number, to_ns - from_ns, slot_ns);
            gl_keep_highest(most_lost, lost_in_window_ending_with(slots, number));
            from_ns = to_ns;
        }
    }
}

static const struct gl_recent_pause *recent_pause(const struct gl_utilisation *utilisation,
                                                  uint64_t number)
{
    return &utilisation->recent[number % GL_RECENT_PAUSES];
}

/* Moves the window up to the newest pause, and returns the paused time in it. */
static uint64_t slide_window(struct gl_utilisation *utilisation, size_t window, uint64_t end_ns)
{
    uint64_t from_ns = gl_excess(end_ns, gl_window_ns[window]);
    uint64_t oldest = utilisation->oldest_in_window[window];
    uint64_t remembered = gl_excess(utilisation->pauses + 1, GL_RECENT_PAUSES);
    oldest = gl_max(oldest, remembered);
    while (oldest + 1 < utilisation->pauses && recent_pause(utilisation, oldest)->end_ns <= from_ns)
        oldest++;
    utilisation->oldest_in_window[window] = oldest;

    const struct gl_recent_pause *first = recent_pause(utilisation, oldest);
    struct gl_recent_pause before = {0};
    if (oldest > 0)
        before = *recent_pause(utilisation, oldest - 1);
    uint64_t first_ns = gl_min(first->paused_ns - before.paused_ns, first->end_ns - from_ns);
    uint64_t forgotten_ns = gl_min(gl_excess(before.end_ns, from_ns), before.paused_ns);
    return forgotten_ns + first_ns + utilisation->paused_ns - first->paused_ns;
}

void gl_utilisation_add_pause(struct gl_utilisation *utilisation, uint64_t start_ns,
                              uint64_t duration_ns)
{
    uint64_t end_ns = start_ns + duration_ns;
    utilisation->paused_ns += duration_ns;
    utilisation->recent[utilisation->pauses++ % GL_RECENT_PAUSES] =
        (struct gl_recent_pause){.end_ns = end_ns, .paused_ns = utilisation->paused_ns};
    for (size_t window = 0; window < GL_WINDOWS; window++)
        gl_keep_highest(&utilisation->most_paused_ns[window],
                        slide_window(utilisation, window, end_ns));
    gl_utilisation_add_delay(utilisation, start_ns, duration_ns);
}

static uint64_t share_left(uint64_t lost_ns, uint64_t window_ns, uint64_t elapsed_ns)
{
    uint64_t judged_ns = gl_max(gl_min(window_ns, elapsed_ns), 1);
    return gl_excess(judged_ns, lost_ns) * MILLION / judged_ns;
}

uint64_t gl_utilisation_of_pauses(const struct gl_utilisation *utilisation, size_t window,
                                  uint64_t elapsed_ns)
{
    return share_left(gl_load_relaxed(&utilisation->most_paused_ns[window]), gl_window_ns[window],
                      elapsed_ns);
}

uint64_t gl_utilisation_with_delays(const struct gl_utilisation *utilisation, size_t delay_window,
                                    uint64_t elapsed_ns)
{
    uint64_t window_ns = gl_delay_window_ns[delay_window];
    size_t window = 0;
    while (gl_window_ns[window] != window_ns)
        window++;
    /* The slots can miss the worst window by one of their number; the pauses alone cannot. */
    uint64_t lost_ns = gl_max(gl_load_relaxed(&utilisation->most_lost_ns[delay_window]),
                              gl_load_relaxed(&utilisation->most_paused_ns[window]));
    return share_left(lost_ns, window_ns, elapsed_ns);
}
