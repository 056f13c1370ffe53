/* recorder.h - allocation stacks, reports and the control socket, as the rest of the library sees
 * them.
 *
 * Locking  One lock, taken with stops deferred. It ranks before every other lock of the library:
 *          under it libunwind calls mmap and sigprocmask, and samples are added to the heap.
 * Caches   A thread's gl_cache is never freed, since other threads lower its countdowns. */
#ifndef GL_RECORDER_H
#define GL_RECORDER_H

#include "scan/runtime/requests.h"

/* From the library's constructor. Does nothing much under the default options. */
void gl_hunt_start(void);

/* For a block that was just stamped or resized in place: any large one, a small one whose bin's
 * countdown is at most 1, or one that had a sample. Returns the bin's next countdown. */
uint32_t gl_hunt_on_allocate(struct gl_slot slot, size_t request, uint32_t previous_countdown);

/* When the program frees or resizes a sampled block, whatever the `free` option says. This is also
 * how an unloaded library is noticed: the loader frees its link map. The caller defers stops, and
 * is the outermost to do so. */
void gl_hunt_on_free(struct gl_slot slot, struct gl_sample sample);

/* Once for each parked block that is seen in use, while its slot is allocated. From the collector's
 * thread, or a program thread that is the outermost to defer stops; neither may hold a lock.
 * Unless `named`, the evidence may be a neighbour's, and the block's stack is not blamed. */
void gl_hunt_on_use(struct gl_slot slot, bool named);

/* Takes no lock, so it needs one sweeper at a time. */
extern const struct gl_sweep_observer gl_hunt_observer;

/* On the collector's thread. Stopping joins the server, which may be waiting in gl_collect_now or
 * gl_between_cycles: those must fail, or be served, from then on. */
void gl_hunt_serve(void);
void gl_hunt_stop_serving(void);

/* Writes the `dump` file. `signal` is the one that is ending the process, or 0. */
void gl_hunt_on_exit(int signal);

/* Around fork. */
void gl_hunt_lock(void);
void gl_hunt_unlock(bool in_child);

#endif
