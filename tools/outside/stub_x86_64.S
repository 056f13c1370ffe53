/* The code that injection.c copies into another process. It is only data here.
 *
 * Each entry makes the system call that is in the registers, and then takes the thread back to where
 * it was, without the tracer's help. The top of the stack points to a struct saved_state. */
#include "scan/os/asm.h"

#include <sys/syscall.h>

#define CLOSE_RANGE 436
#define CLOSE_RANGE_UNSHARE 2
#define RED_ZONE 128

    .section .rodata
    .balign 8
GL_LABEL(stub_start)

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
