/* The trampoline (trampoline.h). Inside it, rbx points to the struct gl_trampoline,
 * and the stack is the program's. */
#include <sys/syscall.h>

#include "scan/os/asm.h"
#include "scan/threads/trampoline.h"

#define GREG(index) (40 + 8 * (index))
#define FPREGS 224
#define SIG_SETMASK 2
#define STOP_SIGNAL 33

.macro load_arguments offset
    mov \offset(%rbx), %rdi
    mov \offset + 8(%rbx), %rsi
    mov \offset + 16(%rbx), %rdx
    mov \offset + 24(%rbx), %r10
    mov \offset + 32(%rbx), %r8
    mov \offset + 40(%rbx), %r9
.endm

    .section gl_exempt, "ax", @progbits

/* (context, trampoline, xsave_features), with every signal blocked */
GL_FUNCTION(gl_trampoline_enter)
    .cfi_undefined %rip
    mov FPREGS(%rdi), %rcx
    test %rdx, %rdx
    jz 1f
    mov %edx, %eax
    shr $32, %rdx
    xrstor64 (%rcx)
    jmp 2f
1:  fxrstor64 (%rcx)
2:  mov %rsi, %rbx
    mov GREG(4)(%rdi), %r12
    mov GREG(5)(%rdi), %r13
    mov GREG(6)(%rdi), %r14
    mov GREG(7)(%rdi), %r15
    mov GREG(10)(%rdi), %rbp
    mov GREG(15)(%rdi), %rsp
    .cfi_def_cfa %rsp, 0
    .cfi_escape 0x10, 16, 2, 0x73, GL_TRAMPOLINE_PC /* for debuggers, and for cancellation */
    .cfi_escape 0x10, 3, 2, 0x73, GL_TRAMPOLINE_RBX
    mov $SYS_rt_sigprocmask, %eax
    mov $SIG_SETMASK, %edi
    lea GL_TRAMPOLINE_MASK(%rbx), %rsi
    xor %edx, %edx
    mov $8, %r10d
    syscall
GL_LABEL(gl_trampoline_start)
    mov GL_TRAMPOLINE_STEP(%rbx), %rax
    load_arguments GL_TRAMPOLINE_STEP + 8
    xor %ecx, %ecx
GL_LABEL(gl_trampoline_call)
    syscall
GL_LABEL(gl_trampoline_returned)
    mov %rax, GL_TRAMPOLINE_RESULT(%rbx)
    mov GL_TRAMPOLINE_STATE(%rbx), %rcx
    xor %eax, %eax
    xchg %eax, (%rcx) /* trampoline.check_in: a full barrier before the look at gl_attention */
    mov gl_attention(%rip), %eax
    and GL_TRAMPOLINE_WATCHED(%rbx), %eax
    cmp GL_TRAMPOLINE_EXPECTED(%rbx), %eax
    je 3f
    .rept 2 /* the handler never returns here, but a tracer that detaches can drop a signal */
    mov $SYS_rt_tgsigqueueinfo, %eax
    mov GL_TRAMPOLINE_PID(%rbx), %edi
    mov GL_TRAMPOLINE_TID(%rbx), %esi
    mov $STOP_SIGNAL, %edx
    lea gl_self_stop(%rip), %r10
    syscall
    .endr
3:  load_arguments GL_TRAMPOLINE_ARGS
    mov GL_TRAMPOLINE_RESULT(%rbx), %rax
    mov GL_TRAMPOLINE_PC(%rbx), %r11
    xor %ecx, %ecx
    mov GL_TRAMPOLINE_RBX(%rbx), %rbx
GL_LABEL(gl_trampoline_end)
    .cfi_register %rip, %r11
    .cfi_same_value %rbx
    jmp *%r11
GL_END(gl_trampoline_enter)

/* Both parent and child come out of this, so the way back is neither on a stack nor per thread. */
GL_FUNCTION(gl_trampoline_clone)
    .cfi_undefined %rip
    syscall
    jmp *gl_trampoline_clone_return(%rip)
GL_END(gl_trampoline_clone)

    .text

GL_FUNCTION(gl_program_syscall)
    push %rdi /* for gl_call_number_at */
    .cfi_adjust_cfa_offset 8
    mov %rdi, %rax
    mov %rsi, %rdi
    mov %rdx, %rsi
    mov %rcx, %rdx
    mov %r8, %r10
    mov %r9, %r8
    mov 16(%rsp), %r9
    xor %ecx, %ecx
    syscall
GL_LABEL(gl_program_syscall_returned)
    pop %rcx
    .cfi_adjust_cfa_offset -8
    ret
GL_END(gl_program_syscall)

    .section .note.GNU-stack, "", @progbits
