/* The frame in which a waiter's registers lie (waiters.h). */
#include "scan/os/asm.h"

#define PC_RELATIVE_32 0x1b

    .text

/* (function, args, thread) */
GL_FUNCTION(gl_wait_with_registers)
    .cfi_personality PC_RELATIVE_32, gl_wait_unwinds
    .irp saved, rbx, rbp, r12, r13, r14, r15
    push %\saved
    .cfi_adjust_cfa_offset 8
    .cfi_rel_offset %\saved, 0
    .endr
    sub $24, %rsp /* the seventh argument, the spare word, and alignment */
    .cfi_adjust_cfa_offset 24
    movq $0, 16(%rsp)
    mov %rdi, %r12
    mov %rsi, %r13
    mov %rdx, %rdi
    lea 8(%rsp), %rsi
    call gl_wait_begins
    mov 48(%r13), %rax
    mov %rax, (%rsp)
    mov (%r13), %rdi
    mov 8(%r13), %rsi
    mov 16(%r13), %rdx
    mov 24(%r13), %rcx
    mov 32(%r13), %r8
    mov 40(%r13), %r9
    call *%r12
    mov %rax, %r12
    call gl_wait_ends
    mov %r12, %rax
    add $24, %rsp
    .cfi_adjust_cfa_offset -24
    .irp saved, r15, r14, r13, r12, rbp, rbx
    pop %\saved
    .cfi_adjust_cfa_offset -8
    .cfi_restore %\saved
    .endr
    ret
GL_END(gl_wait_with_registers)

    .section .note.GNU-stack, "", @progbits
