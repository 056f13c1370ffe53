/* slot_fates.h - from marks and states to what becomes of each slot, eight slots at a time. */
#ifndef GL_SLOT_FATES_H
#define GL_SLOT_FATES_H

#include "scan/cycle/sweep.h"

/* Eight slots, as sets of bytes (bytes.h). */
struct fates {
    uint64_t states;
    uint64_t born, reached, unreachable, taken;
    uint64_t leaked; /* unreachable, never freed, and not parked before */
};

GL_INLINE uint64_t reached_of(uint64_t marks)
{
    return gl_bytes_with(marks, GL_MARKED) | gl_bytes_with(marks, GL_VERIFIED);
}

/* Returns the new states. A quarantined block was freed, so it is taken in any mode. */
GL_INLINE uint64_t judge(struct fates *fates, uint64_t marks, uint8_t epoch, enum gl_fate fate)
{
    uint64_t states = fates->states, allocated = gl_bytes_with(states, GL_SLOT_ALLOCATED);
    fates->born = allocated & gl_bytes_equal(states & gl_bytes_of(GL_SLOT_EPOCH), epoch);
    uint64_t judged = allocated & ~fates->born;
    fates->reached = judged & (reached_of(marks) | gl_states_in_use(states));
    fates->unreachable = judged & ~fates->reached;
    uint64_t freed = fates->unreachable & gl_bytes_with(states, GL_SLOT_QUARANTINED);
    fates->taken = fate == GL_FATE_RECLAIMED ? fates->unreachable : freed;
    fates->leaked = fates->unreachable & ~freed;
    if (fate == GL_FATE_PARKED) {
        uint64_t condemned = gl_bytes_with(states, GL_SLOT_CONDEMNED) & judged;
        states ^= (condemned ^ fates->leaked) * GL_SLOT_CONDEMNED;
        fates->leaked &= ~condemned;
    }
    return ((states | judged * GL_EPOCH_OLD) & ~(fates->taken * 0xff)) | freed * GL_SLOT_FREED |
           (fates->taken & ~freed) * GL_SLOT_RECLAIMED;
}

#endif
