/* clear_avx2.h - zeroing a slot of up to 1 KiB with one of two fixed sequences of stores.
 *
 * They overlap in a shorter slot. That costs less than a branch on the size, which a CPU cannot
 * predict in a program that mixes sizes. They are assembly because their callers have to run on any
 * CPU. */
#ifndef GL_CLEAR_AVX2_H
#define GL_CLEAR_AVX2_H

#include "scan/heap/classes.h"

#define GL_AVX2_CLEAR_LIMIT GL_KIB /* for requests */

#define GL_STORE_AT(i, size) ((size) >= 32 * ((i) + 1) ? 32 * (i) : (size) >= 32 ? (size)-32 : 0)
#define GL_STORES(size)                                                                         \
    {                                                                                           \
        GL_STORE_AT(1, size), GL_STORE_AT(2, size), GL_STORE_AT(3, size), GL_STORE_AT(4, size), \
            GL_STORE_AT(5, size), GL_STORE_AT(6, size), GL_STORE_AT(7, size)                    \
    }
#define GL_FOUR_SIZES(first) \
    GL_STORES(first), GL_STORES((first) + 16), GL_STORES((first) + 32), GL_STORES((first) + 48)

/* The wide stores do not fit the smallest slot, and go to `sink` instead. */
GL_INLINE void gl_clear_tiny_avx2(char *block, size_t request, char sink[32])
{
    static const uint8_t offsets[GL_TINY_LIMIT / 16][8] = {GL_FOUR_SIZES(16), GL_FOUR_SIZES(80),
                                                           GL_FOUR_SIZES(144), GL_FOUR_SIZES(208)};
    size_t offset;
    __asm__ volatile(
        "vpxor %%xmm0, %%xmm0, %%xmm0\n"
        "vmovdqu %%xmm0, (%[block])\n"
        "cmp $16, %[request]\n"
        "cmovae %[block], %[wide]\n"
        "vmovdqu %%ymm0, (%[wide])\n"
        ".irp i, 0, 1, 2, 3, 4, 5, 6\n"
        "movzbl \\i(%[offsets]), %k[offset]\n"
        "vmovdqu %%ymm0, (%[wide], %[offset])\n"
        ".endr\n"
        "vzeroupper"
        : [wide] "+&r"(sink), [offset] "=&r"(offset)
        : [block] "r"(block), [request] "r"(request), [offsets] "r"(offsets[request / 16])
        : "xmm0", "cc", "memory");
}

/* For a slot that is not tiny. */
GL_INLINE void gl_clear_medium_avx2(char *block, size_t slot_size)
{
    size_t last = slot_size - 256, second = gl_min(256, last);
    __asm__ volatile("vpxor %%xmm0, %%xmm0, %%xmm0\n"
                     ".irp part, %0, %1, %2, %3\n"
                     ".irp i, 0, 1, 2, 3, 4, 5, 6, 7\n"
                     "vmovdqu %%ymm0, 32 * \\i(\\part)\n"
                     ".endr\n"
                     ".endr\n"
                     "vzeroupper"
                     :
                     : "r"(block), "r"(block + second), "r"(block + last - second),
                       "r"(block + last)
                     : "xmm0", "memory");
}

#endif
