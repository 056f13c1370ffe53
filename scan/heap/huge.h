/* huge.h - transparent huge pages, placed one by one for as long as that is quick.
 *
 * One takes milliseconds where the kernel has to compact memory or a hypervisor has to back it, and
 * the thread can neither run nor be stopped meanwhile. Small pages spread that cost. */
#ifndef GL_HUGE_H
#define GL_HUGE_H

#include "scan/os/lock.h"

#define GL_HUGE_PAGE (2 * GL_MIB)

struct gl_huge {
    _Atomic bool stop_is_near;
    _Atomic unsigned placing; /* threads; none at a fork, since each holds its shard's lock */
    _Atomic bool forbidden;
    _Atomic unsigned rest, last_rest; /* in chances to pass up; a lost update does no harm */
};

/* To be asked once for each chance. */
bool gl_huge_is_welcome(struct gl_huge *huge);

/* Between these, no placing begins. The first waits a while for those under way. */
void gl_huge_expect_stop(struct gl_huge *huge);
void gl_huge_stop_is_over(struct gl_huge *huge);

/* For good, since a seccomp filter may not know the calls. */
void gl_huge_forbid(struct gl_huge *huge);

/* For untouched memory of the heap. */
void gl_huge_place(struct gl_huge *huge, uintptr_t start);
void gl_huge_learn(struct gl_huge *huge, uint64_t placing_ns);

#endif
