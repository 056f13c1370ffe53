// A thread spins without making a call while its pointers live only in rbx and
// r12-r15, as in any optimised inner loop (BLAS kernels, spin locks).
#include "spinner.h"

static void *slots[5];

static void *spin(void *unused)
{
    __asm__ volatile(".irp r,rbx,r12,r13,r14,r15\n"
                     "xor %%\\r, %%\\r\n"
                     ".endr\n"
                     "xchg %%rbx, 0(%[slots])\n"
                     "xchg %%r12, 8(%[slots])\n"
                     "xchg %%r13, 16(%[slots])\n"
                     "xchg %%r14, 24(%[slots])\n"
                     "xchg %%r15, 32(%[slots])\n"
                     "movl $1, %[holding]\n"
                     "1: pause\n"
                     "cmpl $0, %[released]\n"
                     "je 1b\n"
                     "mov %%rbx, 0(%[slots])\n"
                     "mov %%r12, 8(%[slots])\n"
                     "mov %%r13, 16(%[slots])\n"
                     "mov %%r14, 24(%[slots])\n"
                     "mov %%r15, 32(%[slots])\n"
                     : [holding] "=m"(holding)
                     : [slots] "D"(slots), [released] "m"(released)
                     : "rbx", "r12", "r13", "r14", "r15", "memory", "cc");
    return NULL;
}

int main(void)
{
    hold_while_churning(spin, slots, COUNT(slots));
}
