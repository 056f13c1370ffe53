/* utilisation.h - minimum mutator utilisation (MMU) over a whole run, in fixed space.
 *
 * For each length of window it keeps the most time that any window lost. A zeroed one has lost
 * none. Two measures are kept:
 *
 *   pauses       Exact. The worst window can be slid until it ends where a pause does, so each
 *                pause looks back once.
 *   with delays  Delays come from many threads in no order, so they are summed in slots of a
 *                twentieth of the window, as if one thread had borne them all. */
#ifndef GL_UTILISATION_H
#define GL_UTILISATION_H

#include "scan/stats/histogram.h"

enum {
    GL_WINDOWS = 10,
    GL_RECENT_PAUSES = 4096, /* with more in one window, the part before them counts as lost */
    GL_DELAY_WINDOWS = 3,
    GL_DELAY_SLOTS = 64,
};

extern const uint64_t gl_window_ns[GL_WINDOWS];
extern const uint64_t gl_delay_window_ns[GL_DELAY_WINDOWS]; /* each is in gl_window_ns too */

struct gl_utilisation {
    _Atomic uint64_t most_paused_ns[GL_WINDOWS];
    _Atomic uint64_t most_lost_ns[GL_DELAY_WINDOWS];
    _Atomic uint64_t slots[GL_DELAY_WINDOWS][GL_DELAY_SLOTS];

    /* The rest belongs to the thread that records pauses. */
    uint64_t pauses, paused_ns;
    uint64_t oldest_in_window[GL_WINDOWS];
    struct gl_recent_pause {
        uint64_t end_ns;
        uint64_t paused_ns; /* in this pause and all before it */
    } recent[GL_RECENT_PAUSES];
};

/* Pauses arrive in order and do not overlap. */
void gl_utilisation_add_pause(struct gl_utilisation *utilisation, uint64_t start_ns,
                              uint64_t duration_ns);

/* From any thread or signal handler. */
void gl_utilisation_add_delay(struct gl_utilisation *utilisation, uint64_t start_ns,
                              uint64_t duration_ns);

/* In parts per million. A run shorter than the window is judged as a whole. */
uint64_t gl_utilisation_of_pauses(const struct gl_utilisation *utilisation, size_t window,
                                  uint64_t elapsed_ns);
uint64_t gl_utilisation_with_delays(const struct gl_utilisation *utilisation, size_t delay_window,
                                    uint64_t elapsed_ns);

#endif
