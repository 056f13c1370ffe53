/* marking.h - the markers of a cycle, and the packets of work that pass between them.
 *
 * The thread that runs the cycle is the leader. Helpers take work only during its gl_marking_drain.
 *
 * Locking  `lock` guards the packets and `busy`. No program thread ever waits for it. */
#ifndef GL_MARKING_H
#define GL_MARKING_H

#include "scan/mark/marker.h"
#include "scan/options/options.h"

struct gl_marking {
    struct gl_heap *heap;
    struct gl_marker *leader;
    _Atomic bool unreadable; /* some page with contents could not be read */
    _Atomic bool overflowed; /* work was dropped for want of memory */

    struct gl_lock lock;
    struct gl_packet *_Atomic full;
    struct gl_packet *spare;
    size_t spare_count;
    _Atomic unsigned busy, welcome; /* helpers at work, and how many may be */
    _Atomic bool leader_idle, ending;
    _Atomic uint32_t wakeups;
    _Atomic size_t marked_bytes, scanned_bytes, dirty_pages;

    unsigned helper_count;
    struct {
        struct gl_marker *marker;
        struct gl_service *service;
    } helpers[GL_MARKERS_MAX - 1];
};

/* `marking` must be zeroed. Sets memory aside, so that marking works when there is no more. */
bool gl_marking_init(struct gl_marking *marking, struct gl_heap *heap);

/* From a service thread: starts helpers until there are `markers` in all, as far as it can. */
void gl_marking_start_helpers(struct gl_marking *marking, unsigned markers);
void gl_marking_end_helpers(struct gl_marking *marking);

/* In a clone of the process, which has none. */
void gl_marking_forget_helpers(struct gl_marking *marking);

/* Drops all work and counts, and whitens the heap; with `keep_old`, only its young blocks. */
void gl_marking_reset(struct gl_marking *marking, bool keep_old);

/* Marks with up to `markers` threads until no work is left, and returns true; or until `go_on`,
 * which is asked often, says no. */
bool gl_marking_drain(struct gl_marking *marking, unsigned markers, bool (*go_on)(void *),
                      void *context);

/* Moves the older half of a marker's stack to where any marker can take it. */
void gl_marking_share(struct gl_marking *marking, struct gl_marker *marker);

#endif
