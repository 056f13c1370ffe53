/* The collector's own system calls, and switching stacks.
 *
 * The exempt section is also where the trampoline lives (scan/threads/trampoline_x86_64.S); the linker brackets
 * it with __start_ and __stop_ symbols. */
#include <sys/syscall.h>

#include "scan/os/asm.h"

    .section gl_exempt, "ax", @progbits

GL_FUNCTION(gl_raw_syscall)
    mov %rdi, %rax
    mov %rsi, %rdi
    mov %rdx, %rsi
    mov %rcx, %rdx
    mov %r8, %r10
    mov %r9, %r8
    mov 8(%rsp), %r9
    syscall
    ret
GL_END(gl_raw_syscall)

/* (flags, stack_top, tid, control_block, body, argument) */
GL_FUNCTION(gl_cpu_clone)
    sub $16, %rsi
    mov %r8, (%rsi)
    mov %r9, 8(%rsi)
    mov %rdx, %r10
    mov %rcx, %r8
    mov $SYS_clone, %eax
    syscall
    test %rax, %rax
    jz 1f
    ret
1:  .cfi_undefined %rip
    xor %ebp, %ebp
    pop %rax
    pop %rdi
    call *%rax
    xor %edi, %edi
    mov $SYS_exit, %eax
    syscall
    hlt
GL_END(gl_cpu_clone)

    .text

/* (argument, body, stack_top) */
GL_FUNCTION(gl_cpu_call_on_stack)
    push %rbp
    .cfi_def_cfa_offset 16
    .cfi_offset %rbp, -16
    mov %rsp, %rbp
    .cfi_def_cfa_register %rbp
    mov %rdx, %rsp
    call *%rsi
    leave
    .cfi_def_cfa %rsp, 8
    ret
GL_END(gl_cpu_call_on_stack)

/* SSE, AVX and AVX-512, and the room that they take. The header must start out zeroed. */
#define VECTOR_STATE 0xe6
#define VECTOR_STATE_BYTES 2688
#define XSAVE_HEADER 512

/* (argument, body, stack_top, has_xsave) */
GL_FUNCTION(gl_cpu_call_without_trace)
    push %rbp
    .cfi_def_cfa_offset 16
    .cfi_offset %rbp, -16
    mov %rsp, %rbp
    .cfi_def_cfa_register %rbp
    sub $VECTOR_STATE_BYTES, %rdx
    and $-64, %rdx
    mov %rdx, %rsp
    test %cl, %cl
    jnz 1f
    fxsave64 (%rsp)
    call *%rsi
    fxrstor64 (%rsp)
    jmp 2f
1:  .irp word, 0, 1, 2, 3, 4, 5, 6, 7
    movq $0, XSAVE_HEADER + 8 * \word(%rsp)
    .endr
    mov $VECTOR_STATE, %eax
    xor %edx, %edx
    xsave64 (%rsp)
    call *%rsi
    mov $VECTOR_STATE, %eax
    xor %edx, %edx
    xrstor64 (%rsp)
2:  .irp scratch, eax, ecx, edx, esi, edi, r8d, r9d, r10d, r11d
    xor %\scratch, %\scratch
    .endr
    leave
    .cfi_def_cfa %rsp, 8
    ret
GL_END(gl_cpu_call_without_trace)

/* (argument, body, stack_pointer) */
GL_FUNCTION(gl_cpu_try)
    .irp saved, rbx, rbp, r12, r13, r14, r15, rax
    push %\saved
    .cfi_adjust_cfa_offset 8
    .cfi_rel_offset %\saved, 0
    .endr
    mov %rsp, (%rdx)
    call *%rsi
    mov $1, %eax
    jmp 1f
GL_LABEL(gl_cpu_try_failed)
    xor %eax, %eax
1:  .irp saved, rcx, r15, r14, r13, r12, rbp, rbx
    pop %\saved
    .cfi_adjust_cfa_offset -8
    .endr
    ret
GL_END(gl_cpu_try)

/* (to, from, size) */
GL_FUNCTION(gl_cpu_copy)
    mov %rdx, %rcx
GL_LABEL(gl_cpu_copying)
    rep movsb
GL_LABEL(gl_cpu_copied)
    test %rcx, %rcx
    sete %al
    ret
GL_END(gl_cpu_copy)

    .section .note.GNU-stack, "", @progbits
