/* marking.h - the markers of a cycle, and the packets of work that pass between them.
 *
 * The thread that runs the cycle is the leader. Helpers are service threads, and assistants are
 * program threads that have got ahead of marking. Both take work only while the leader drains. A
 * marker that finds none asks for it, and one that has some then gives up the older half.
 *
 * An assistant reads only the heap, and has none of the files in /proc. It refers whatever else
 * turns up to the leader.
 *
 * Locking  `lock` guards the packets, the referrals, and who is at work. An assistant defers stops.
 */
#ifndef GL_MARKING_H
#define GL_MARKING_H

#include "scan/mark/marker.h"
#include "scan/options/options.h"
#include "scan/os/own.h"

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
    _Atomic unsigned assisting, assistants_welcome;
    _Atomic bool assisted; /* some assistant has asked for work in this cycle */
    _Atomic bool hungry;   /* and one found none */
    _Atomic bool leader_idle, ending, any_referred;
    _Atomic uint32_t wakeups, leader_wakeups;
    struct gl_vector referred;
    _Atomic size_t marked_bytes, scanned_bytes, dirty_pages;

    unsigned helper_count;
    struct {
        struct gl_marker *marker;
        struct gl_service *service;
    } helpers[GL_MARKERS_MAX - 1];
    struct gl_marker *assistants[GL_ASSISTANTS_MAX];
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

/* Lets up to `count` program threads assist until the next gl_marking_drain returns. */
void gl_marking_welcome_assistants(struct gl_marking *marking, unsigned count);

/* For a program thread: how many may assist now; 0 if there is no work to take. */
unsigned gl_marking_ask_for_work(struct gl_marking *marking);

/* True once each time that work turns up after a thread has asked in vain. */
bool gl_marking_has_answer(struct gl_marking *marking);

/* Marks until the deadline, as the one thread that has `number`, which is less than that count.
 * Returns false if there was nothing to do. */
bool gl_marking_assist(struct gl_marking *marking, unsigned number, uint64_t deadline_ns);

/* Moves the older half of a marker's stack to where any marker can take it. */
void gl_marking_share(struct gl_marking *marking, struct gl_marker *marker);

#endif
