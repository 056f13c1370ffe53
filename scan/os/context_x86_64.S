/* Entering and leaving signal frames. */
#include <sys/syscall.h>

#include "scan/os/asm.h"

/* The register with DWARF number `column` is saved as gregs[index] of the ucontext at rsp. */
.macro saved_in_context column, index
    .cfi_escape 0x10, \column, 3, 0x77, ((40 + 8 * \index) & 0x7f) | 0x80, (40 + 8 * \index) >> 7
.endm

    .section gl_exempt, "ax", @progbits

    .p2align 4
    .cfi_startproc simple
    .cfi_signal_frame
    .cfi_escape 0x0f, 4, 0x77, 0xa0, 0x01, 0x06 /* the frame's address is the saved rsp */
    .irp index, 0, 1, 2, 3, 4, 5, 6, 7
    saved_in_context (8+\index), \index
    .endr
    saved_in_context 5, 8
    saved_in_context 4, 9
    saved_in_context 6, 10
    saved_in_context 3, 11
    saved_in_context 1, 12
    saved_in_context 0, 13
    saved_in_context 2, 14
    saved_in_context 7, 15
    saved_in_context 16, 16
    nop /* unwinders look up the byte before a return address */
    .type gl_sigreturn, @function
GL_LABEL(gl_sigreturn)
    movq $SYS_rt_sigreturn, %rax /* in the encoding that unwinders without tables look for */
    syscall
    hlt
GL_END(gl_sigreturn)

    .text

GL_FUNCTION(gl_cpu_sigreturn)
    mov %rdi, %rsp
    jmp gl_sigreturn
GL_END(gl_cpu_sigreturn)

GL_FUNCTION(gl_cpu_enter_frame)
    mov %r8, %rsp
    jmp *%r9
GL_END(gl_cpu_enter_frame)

    .section .note.GNU-stack, "", @progbits
