/* Wrappers that call a hook (frameless.c) and then jump to the next definition, leaving no frame:
 * for a function that is variadic, returns twice, or looks at who called it. */
#include "scan/os/asm.h"

.macro before name, hook
    .pushsection .rodata
.Lname_\name:
    .asciz "\name"
    .section gl_next, "aw"
    .p2align 4
.Lnext_\name: /* a struct gl_next */
    .quad .Lname_\name, 0
    .popsection
GL_EXPORTED(\name)
    lea \hook(%rip), %r10
    lea .Lnext_\name(%rip), %r11
    jmp hook_and_jump
GL_END(\name)
.endm

    .text
    .p2align 4
hook_and_jump:
    .cfi_startproc
    .irp register, r11, rdi, rsi, rdx, rcx, r8, r9
    push %\register
    .cfi_adjust_cfa_offset 8
    .endr
    call *%r10
    mov 48(%rsp), %rdi
    mov 8(%rdi), %rax
    test %rax, %rax
    jnz 1f
    call gl_next_resolve
1:  mov %rax, 48(%rsp)
    .irp register, r9, r8, rcx, rdx, rsi, rdi, r11
    pop %\register
    .cfi_adjust_cfa_offset -8
    .endr
    xor %eax, %eax /* no vector arguments */
    jmp *%r11
    .cfi_endproc

    before vfork, gl_before_vfork
    before dlopen, gl_before_dlopen
    before makecontext, gl_before_makecontext
    before execveat, gl_before_exec_at
    before fexecve, gl_before_fexecve
    .irp name, execve, execv, execvp, execvpe, execl, execlp, execle
    before \name, gl_before_exec
    .endr

    .section .note.GNU-stack, "", @progbits
