/* features_x86_64.h - what this CPU can do beyond the baseline.
 *
 * The CPU is asked at the first call. libgcc would ask in every process as it starts, and under a
 * hypervisor each question is a trap. */
#ifndef GL_FEATURES_X86_64_H
#define GL_FEATURES_X86_64_H

#include <stdbool.h>

/* Async-signal-safe. The second includes BMI, BMI2 and POPCNT. */
bool gl_cpu_has_avx(void);
bool gl_cpu_has_avx2(void);

#endif
