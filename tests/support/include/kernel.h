// For cases that speak to the kernel without libc's help.
#ifndef KERNEL_H
#define KERNEL_H

#include "case.h"
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

// Returns -errno on failure, and touches no thread-local storage.
static inline __attribute__((always_inline)) long inline_syscall(long number, long a, long b,
                                                                 long c, long d)
{
    register long r10 __asm__("r10") = d;
    register long r8 __asm__("r8") = 0;
    register long r9 __asm__("r9") = 0;
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
                     : "rcx", "r11", "memory");
    return number;
}

#define ONE_CALL_FILTER(number, action)                                    \
    ((struct sock_fprog){4, (struct sock_filter[4]){                       \
                                BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),     \
                                BPF_JUMP(BPF_JMP | BPF_JEQ, number, 0, 1), \
                                BPF_STMT(BPF_RET, action),                 \
                                BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW),      \
                            }})

// From now on seccomp answers one call with `action`, in this thread and those it starts.
static inline void filter_call(unsigned number, unsigned action)
{
    struct sock_fprog program = ONE_CALL_FILTER(number, action);
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program))
        skip("no seccomp");
}

#endif
