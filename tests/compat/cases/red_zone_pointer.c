// A leaf function keeps pointers in the 128 bytes below the stack pointer, as GCC
// and Clang do for the locals of every leaf function on x86-64.
#include "spinner.h"

static void *slots[16];

static NOINLINE void *spin(void *unused)
{
    __asm__ volatile(".irp n,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15\n"
                     "xor %%eax, %%eax\n"
                     "xchg %%rax, 8*\\n(%[slots])\n"
                     "mov %%rax, 8*\\n-128(%%rsp)\n"
                     ".endr\n"
                     "xor %%eax, %%eax\n"
                     "movl $1, %[holding]\n"
                     "1: pause\n"
                     "cmpl $0, %[released]\n"
                     "je 1b\n"
                     ".irp n,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15\n"
                     "mov 8*\\n-128(%%rsp), %%rax\n"
                     "mov %%rax, 8*\\n(%[slots])\n"
                     ".endr\n"
                     : [holding] "=m"(holding)
                     : [slots] "D"(slots), [released] "m"(released)
                     : "rax", "memory", "cc");
    return NULL;
}

int main(void)
{
    hold_while_churning(spin, slots, COUNT(slots));
}
