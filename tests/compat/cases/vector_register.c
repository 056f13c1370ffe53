// A thread spins while its pointers live only in the lanes of vector registers, as they do in
// the middle of a memcpy or a vectorised loop over an array of pointers.
#include "spinner.h"

static void *slots[14];

#define SPIN "movl $1, %[holding]\n1: pause\ncmpl $0, %[released]\nje 1b\n"
#define HOLD(load, count, store, first)                             \
    __asm__ volatile(load "xor %%eax, %%eax\n"                      \
                          "mov %[slots], %%rdi\n"                   \
                          "mov $" #count ", %%ecx\n"                \
                          "rep stosq\n" SPIN store                  \
                     : [holding] "=m"(holding)                      \
                     : [slots] "S"(first), [released] "m"(released) \
                     : "rax", "rcx", "rdi", "xmm7", "xmm15", "memory", "cc")

#define LOAD_XMM "movdqu (%[slots]), %%xmm7\n"
#define LOAD_YMM LOAD_XMM "vmovdqu 16(%[slots]), %%ymm15\n"
#define LOAD_ZMM LOAD_YMM "vmovdqu64 48(%[slots]), %%zmm29\n"
#define STORE_XMM "movdqu %%xmm7, (%[slots])\n"
#define STORE_YMM STORE_XMM "vmovdqu %%ymm15, 16(%[slots])\n"
#define STORE_ZMM STORE_YMM "vmovdqu64 %%zmm29, 48(%[slots])\n"

static void *spin(void *unused)
{
    if (__builtin_cpu_supports("avx512f"))
        HOLD(LOAD_ZMM, 14, STORE_ZMM, slots);
    else if (__builtin_cpu_supports("avx"))
        HOLD(LOAD_YMM, 6, STORE_YMM, slots);
    else
        HOLD(LOAD_XMM, 2, STORE_XMM, slots);
    return NULL;
}

int main(void)
{
    hold_while_churning(spin, slots, COUNT(slots));
}
