#include "scan/cycle/choice.h"

#include "scan/barrier/probe.h"
#include "scan/cycle/clone.h"

static _Atomic unsigned barred;
static unsigned probed, failed;

static bool works(enum gl_barrier_kind kind)
{
    unsigned bit = 1U << kind;
    if (barred & bit)
        return false;
    /* The only test of a clone is to make one, which the cycle does anyway. */
    if (probed & bit || kind == GL_BARRIER_SNAPSHOT)
        return !(failed & bit);
    if (gl_clone_reserve() || !gl_barrier_probe_clones(kind)) {
        failed |= gl_barrier_probe(kind) ? bit : 0;
        probed |= bit;
    }
    gl_clone_unreserve();
    return probed & ~failed & bit;
}

enum gl_barrier_kind gl_choose_barrier(enum gl_barrier_kind wanted, unsigned passed_over)
{
    const enum gl_barrier_kind order[] = {wanted, GL_BARRIER_UFFD, GL_BARRIER_MPROTECT,
                                          GL_BARRIER_SNAPSHOT};
    for (size_t i = wanted == GL_BARRIER_AUTO; i < GL_COUNT(order); i++)
        if (!(passed_over >> order[i] & 1) && works(order[i]))
            return order[i];
    return GL_BARRIER_NONE;
}

bool gl_bar_barrier(enum gl_barrier_kind kind)
{
    return !(atomic_fetch_or(&barred, 1U << kind) >> kind & 1);
}

void gl_forget_probes(void)
{
    probed = failed = 0;
}
