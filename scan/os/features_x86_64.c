#include "scan/os/features_x86_64.h"

#include "scan/os/lock.h"

#include <cpuid.h>

enum { XCR0_SSE_AND_AVX = 6 };

static bool has_all(unsigned bits, unsigned wanted)
{
    return (bits & wanted) == wanted;
}

static bool ask_for_avx2(void)
{
    unsigned eax, ebx, ecx, edx;
    __cpuid(1, eax, ebx, ecx, edx);
    if (!has_all(ecx, bit_OSXSAVE | bit_AVX | bit_POPCNT))
        return false;
    __asm__ volatile("xgetbv" : "=a"(eax), "=d"(edx) : "c"(0)); /* what the kernel saves */
    return has_all(eax, XCR0_SSE_AND_AVX) && __get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx) &&
           has_all(ebx, bit_AVX2 | bit_BMI | bit_BMI2);
}

bool gl_cpu_has_avx2(void)
{
    static _Atomic enum { UNKNOWN, NO, YES } answer;
    if (GL_UNLIKELY(gl_load_relaxed(&answer) == UNKNOWN))
        gl_store_relaxed(&answer, ask_for_avx2() ? YES : NO);
    return gl_load_relaxed(&answer) == YES;
}
