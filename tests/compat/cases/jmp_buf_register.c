// A pointer survives only as the rbp saved in a jmp_buf, which glibc scrambles. That
// happens in thread libraries that switch with setjmp and longjmp (GNU Pth, QEMU).
#include "case.h"
#include <setjmp.h>

static jmp_buf suspended;
static void *slots[1];

static void other_task(void)
{
    scrub();
    churn(LEAK_BYTES);
    _longjmp(suspended, 1);
}

// Moves *slot into rbp, calls _setjmp and runs `next` with rbp reused. After the
// longjmp it puts rbp back into *slot.
static NOINLINE __attribute__((naked)) void suspend(void **slot, jmp_buf state, void (*next)(void))
{
    __asm__("push %rbp\n"
            "push %rdi\n"
            "push %rdx\n"
            "xor %ebp, %ebp\n"
            "xchg %rbp, (%rdi)\n"
            "mov %rsi, %rdi\n"
            "call *_setjmp@GOTPCREL(%rip)\n"
            "test %eax, %eax\n"
            "jnz 1f\n"
            "xor %ebp, %ebp\n"
            "call *(%rsp)\n"
            "1: pop %rdx\n"
            "pop %rdi\n"
            "mov %rbp, (%rdi)\n"
            "pop %rbp\n"
            "ret");
}

int main(void)
{
    churn(MIB); // so that the canary is not the very first block of the heap
    plant_canaries(slots, 1);
    scrub();
    suspend(slots, suspended, other_task);
    check_canaries(slots, 1);
}
