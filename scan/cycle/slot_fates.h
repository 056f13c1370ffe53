/* verdicts.h - from marks and states to what becomes of each slot, eight slots at a time. */
#ifndef GL_VERDICTS_H
#define GL_VERDICTS_H

#include "scan/cycle/sweep.h"

/* Eight slots, as sets of bytes (bytes.h). */
struct verdicts {
    uint64_t states;
    uint64_t born, reached, unreachable, taken;
    uint64_t leaked; /* unreachable, never freed, and not parked before */
};

GL_INLINE uint64_t reached_of(uint64_t marks)
{
    return gl_bytes_with(marks, GL_MARKED) | gl_bytes_with(marks, GL_VERIFIED);
}

/* Returns the new states. A quarantined block was freed, so it is taken in any mode. */
GL_INLINE uint64_t judge(struct verdicts *verdicts, uint64_t marks, uint8_t epoch,
                         enum gl_fate fate)
{
    uint64_t states = verdicts->states, allocated = gl_bytes_with(states, GL_SLOT_ALLOCATED);
    verdicts->born = allocated & gl_bytes_equal(states & gl_bytes_of(GL_SLOT_EPOCH), epoch);
    uint64_t judged = allocated & ~verdicts->born;
    verdicts->reached = judged & (reached_of(marks) | gl_states_in_use(states));
    verdicts->unreachable = judged & ~verdicts->reached;
    uint64_t freed = verdicts->unreachable & gl_bytes_with(states, GL_SLOT_QUARANTINED);
    verdicts->taken = fate == GL_FATE_RECLAIMED ? verdicts->unreachable : freed;
    verdicts->leaked = verdicts->unreachable & ~freed;
    if (fate == GL_FATE_PARKED) {
        uint64_t condemned = gl_bytes_with(states, GL_SLOT_CONDEMNED) & judged;
        states ^= (condemned ^ verdicts->leaked) * GL_SLOT_CONDEMNED;
        verdicts->leaked &= ~condemned;
    }
    return ((states | judged * GL_EPOCH_OLD) & ~(verdicts->taken * 0xff)) | freed * GL_SLOT_FREED |
           (verdicts->taken & ~freed) * GL_SLOT_RECLAIMED;
}

#endif
