#include "scan/barrier/choice.h"

#include "scan/barrier/probe.h"
#include "scan/os/sys.h"

#include <stdatomic.h>

static _Atomic unsigned barred;
static unsigned probed, failed;

static bool works(enum gl_barrier_kind kind)
{
    unsigned bit = 1U << kind;
    if (barred & bit)
        return false;
    /* The only test of a clone is to make one, which the cycle does anyway. */
    if (kind == GL_BARRIER_SNAPSHOT)
        return gl_barrier_probe_permits_clone();
    if (!(probed & bit) && gl_barrier_probe(kind))
        failed |= bit;
    probed |= bit;
    return !(failed & bit);
}

enum gl_barrier_kind gl_choose_barrier(const struct gl_options *options, unsigned passed_over)
{
    /* The program can notice the last two, so they serve only by name or where they must. */
    const enum gl_barrier_kind order[] = {options->barrier, GL_BARRIER_UFFD, GL_BARRIER_OPTIMISTIC,
                                          GL_BARRIER_MPROTECT, GL_BARRIER_SNAPSHOT};
    if (gl_needs_exact_verdicts(options))
        passed_over |= 1U << GL_BARRIER_OPTIMISTIC;
    for (size_t i = options->barrier == GL_BARRIER_AUTO; i < GL_COUNT(order); i++)
        if (!(passed_over >> order[i] & 1) && works(order[i]))
            return order[i];
    return GL_BARRIER_NONE;
}

const struct gl_barrier *gl_barrier_of(enum gl_barrier_kind kind)
{
    if (kind == GL_BARRIER_MPROTECT)
        return &gl_mprotect_barrier;
    return kind == GL_BARRIER_UFFD ? &gl_uffd_barrier : NULL;
}

bool gl_bar_barrier(enum gl_barrier_kind kind)
{
    return !(atomic_fetch_or(&barred, 1U << kind) >> kind & 1);
}

void gl_forget_probes(void)
{
    probed = failed = 0;
}
