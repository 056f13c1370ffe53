#include "scan/os/features_x86_64.h"

#include "scan/os/lock.h"

#include <cpuid.h>

enum { XCR0_SSE_AND_AVX = 6 };

static bool has_all(unsigned bits, unsigned wanted)
{
    return (bits & wanted) == wanted;
}

enum level { UNKNOWN, BASELINE, AVX, AVX2 };

static enum level ask(void)
{
    unsigned eax, ebx, ecx, edx;
    __cpuid(1, eax, ebx, ecx, edx);
    bool counts_bits = ecx & bit_POPCNT;
    if (!has_all(ecx, bit_OSXSAVE | bit_AVX))
        return BASELINE;
    __asm__ volatile("xgetbv" : "=a"(eax), "=d"(edx) : "c"(0)); /* what the kernel saves */
    if (!has_all(eax, XCR0_SSE_AND_AVX))
        return BASELINE;
    return counts_bits && __get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx) &&
                   has_all(ebx, bit_AVX2 | bit_BMI | bit_BMI2)
               ? AVX2
               : AVX;
}

static enum level level(void)
{
    static _Atomic enum level answer;
    if (GL_UNLIKELY(gl_load_relaxed(&answer) == UNKNOWN))
        gl_store_relaxed(&answer, ask());
    return gl_load_relaxed(&answer);
}

bool gl_cpu_has_avx(void)
{
    return level() >= AVX;
}

bool gl_cpu_has_avx2(void)
{
    return level() >= AVX2;
}
