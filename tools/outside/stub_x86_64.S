/* The code that injection.c copies into another process. It is only data here.
 *
 * Each entry makes the system call that is in the registers, and then takes the thread back to where
 * it was, without the tracer's help. The top of the stack points to a struct saved_state. */
#include "scan/os/asm.h"
#include "tools/outside/stub.h"

#include <sys/syscall.h>

#define CLOSE_RANGE 436
#define CLOSE_RANGE_UNSHARE 2
#define RED_ZONE 128
#define EINTR 4
#define POLLIN 1
#define FIONREAD 0x541b
#define PLAN(field) (8 + PLAN_##field)(%rsp)

    .section .rodata
    .balign 8
GL_LABEL(stub_start)

/* A transfer that has moved nothing yet would use up the socket's error, and be restarted after a
 * handler. So this waits until the rest can move a byte, and is then in the state that the stop
 * ended. The first call asks for the socket's timeout. A struct transfer_plan is on the stack. */
GL_LABEL(stub_await_transfer)
    syscall
    cmp $-EINTR, %eax
    je .Lreturn
    lea PLAN(TIMEOUT), %rdx
    imul $1000, 8(%rdx), %rax
    mov %rax, 8(%rdx)
    or (%rdx), %rax
    cmovz %rax, %rdx
    lea PLAN(POLL), %rdi
    mov $1, %esi
    xor %r10d, %r10d
    mov $SYS_ppoll, %eax
    syscall
    cmp $-EINTR, %eax
    je .Lreturn
    test %eax, %eax
    jz .Lreturn
    js .Lready /* under RLIMIT_NOFILE of 0, say */

    /* The first call kept to its file. The number may stand for another by now. */
    mov (%rdi), %edi
    lea PLAN(FILE_NOW), %rsi
    mov $SYS_fstat, %eax
    syscall
    mov (%rsi), %rax
    cmp PLAN(DEVICE), %rax
    jne .Lreturn
    mov 8(%rsi), %rax
    cmp PLAN(INODE), %rax
    jne .Lreturn

    lea PLAN(POLL), %rdi
    movzwl 6(%rdi), %eax
    test %eax, PLAN(ENDING)
    jz .Lready
    testb $POLLIN, 4(%rdi)
    jz .Lreturn
    mov (%rdi), %edi /* what arrived before the end is still received */
    mov $FIONREAD, %esi
    lea PLAN(UNREAD), %rdx
    mov $SYS_ioctl, %eax
    syscall
    cmpl $0, (%rdx)
    je .Lreturn
.Lready:
    mov PLAN(REQUEST), %rax
    mov 8 + PLAN(REQUEST), %rdi
    mov 16 + PLAN(REQUEST), %rsi
    mov 24 + PLAN(REQUEST), %rdx
    mov 32 + PLAN(REQUEST), %r10
    mov 40 + PLAN(REQUEST), %r8
    mov 48 + PLAN(REQUEST), %r9

/* The rest of a transfer: adds to the count that the thread had. */
GL_LABEL(stub_transfer)
    syscall
    test %rax, %rax
    jle .Lreturn
    mov (%rsp), %rcx
    add %rax, (%rcx)
    jmp .Lreturn

/* The child gives up the descriptors that it shares. It exits only if it has lost its tracer. */
GL_LABEL(stub_clone)
    syscall
    test %rax, %rax
    jnz .Lreturn
    xor %edi, %edi
    mov $-1, %esi
    mov $CLOSE_RANGE_UNSHARE, %edx
    mov $CLOSE_RANGE, %eax
    syscall
    mov $SYS_exit_group, %eax
    syscall
    ud2

GL_LABEL(stub_call)
    syscall
.Lreturn:
    pop %rsp
    pop %rax
    pop %rdi
    pop %rsi
    pop %rdx
    pop %r10
    pop %r8
    pop %r9
    pop %rcx
    pop %r11
    popfq
    ret $RED_ZONE

    .balign 8, 0xcc
GL_LABEL(stub_end)

    .section .note.GNU-stack, "", @progbits
