// A bound on the CPU time of a case, for costs that were out of all proportion.
#ifndef CPU_BUDGET_H
#define CPU_BUDGET_H

#include "case.h"

// More on a machine that is slow to touch fresh memory, such as an emulated one.
static inline void check_cpu_time_below(double seconds)
{
    const double usual_seconds = 0.02;
    double used = (double)clock() / CLOCKS_PER_SEC;
    escape(memset(map_anonymous(16 * MIB, PROT_READ | PROT_WRITE, MAP_PRIVATE), 1, 16 * MIB));
    double slowness = ((double)clock() / CLOCKS_PER_SEC - used) / usual_seconds;
    fprintf(stderr, "%.2f s of CPU time\n", used);
    CHECK(used < seconds * (slowness > 1 ? slowness : 1));
}

#endif
