/* context.h - the registers and signal frames of x86-64 Linux. */
#ifndef GL_CONTEXT_H
#define GL_CONTEXT_H

#include "scan/os/cpu.h"
#include "scan/os/signal.h"

#include <linux/audit.h>
#include <string.h>
#include <ucontext.h>

enum { GL_SYSCALL_BYTES = 2, GL_SYSCALL_ARGUMENTS = 6 };

/* What the kernel pushes. Its ucontext ends after the first word of glibc's signal mask. */
struct gl_signal_frame {
    const void *return_address;
    char context[offsetof(ucontext_t, uc_sigmask) + sizeof(uint64_t)];
    siginfo_t info;
};

/* The handler's restorer. */
void gl_sigreturn(void);

/* Leaves a handler through the frame that holds `context`. */
_Noreturn void gl_cpu_sigreturn(ucontext_t *context);

/* Jumps to function(a, b, c, d, frame) as if the kernel had called it with `frame`. */
_Noreturn void gl_cpu_enter_frame(uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d,
                                  struct gl_signal_frame *frame, void (*function)(void));

GL_INLINE uintptr_t *gl_context_register(ucontext_t *context, int index)
{
    typedef uintptr_t __attribute__((may_alias)) word;
    return (word *)&context->uc_mcontext.gregs[index];
}

#define gl_context_pc(context) gl_context_register(context, REG_RIP)
#define gl_context_sp(context) gl_context_register(context, REG_RSP)
/* A system call's number, and then its result. */
#define gl_context_result(context) gl_context_register(context, REG_RAX)

GL_INLINE uintptr_t *gl_context_argument(ucontext_t *context, unsigned index)
{
    static const int registers[] = {REG_RDI, REG_RSI, REG_RDX, REG_R10, REG_R8, REG_R9};
    return gl_context_register(context, registers[index]);
}

GL_INLINE uint64_t *gl_context_mask(ucontext_t *context)
{
    return &context->uc_sigmask.__val[0];
}

GL_INLINE bool gl_context_was_write(ucontext_t *context)
{
    return *gl_context_register(context, REG_ERR) & 2;
}

/* Whether the thread has just left a system call that returns to `next_pc`: the instruction
 * leaves that address in rcx and the flags in r11. */
GL_INLINE bool gl_context_left_call(ucontext_t *context, uintptr_t next_pc)
{
    const uintptr_t resume_flag = 0x10000;
    uintptr_t flags = *gl_context_register(context, REG_EFL);
    return *gl_context_register(context, REG_RCX) == next_pc &&
           !((*gl_context_register(context, REG_R11) ^ flags) & ~resume_flag);
}

/* Whether the next instruction is a system call. */
GL_INLINE bool gl_context_is_at_call(ucontext_t *context)
{
    const uint8_t *code = (const uint8_t *)*gl_context_pc(context);
    return code[0] == 0x0f && code[1] == 0x05;
}

/* Makes the call's outcome final: no later stop will take it up again. */
GL_INLINE void gl_context_settle_call(ucontext_t *context)
{
    *gl_context_register(context, REG_RCX) = 0;
}

/* From just after a call back to just before it. */
GL_INLINE void gl_context_rewind_call(ucontext_t *context, long number)
{
    *gl_context_pc(context) -= GL_SYSCALL_BYTES;
    *gl_context_result(context) = (uintptr_t)number;
    gl_context_settle_call(context);
}

GL_INLINE struct gl_range gl_context_general_registers(ucontext_t *context)
{
    return (struct gl_range){(uintptr_t)gl_context_register(context, REG_R8),
                             (uintptr_t)gl_context_register(context, REG_EFL)};
}

/* The description that the kernel leaves in the spare bytes of the FXSAVE area. */
struct gl_xsave_description {
    uint32_t magic, frame_bytes;
    uint64_t features; /* 0 where there is only FXSAVE */
};

GL_INLINE struct gl_xsave_description gl_context_xsave(const ucontext_t *context)
{
    struct gl_xsave_description description;
    memcpy(&description, (const char *)context->uc_mcontext.fpregs + 464, sizeof description);
    return description.magic == FP_XSTATE_MAGIC1 ? description
                                                 : (struct gl_xsave_description){0, 512, 0};
}

GL_INLINE struct gl_range gl_context_vector_registers(const ucontext_t *context)
{
    uintptr_t start = (uintptr_t)context->uc_mcontext.fpregs;
    return (struct gl_range){start, start + gl_context_xsave(context).frame_bytes};
}

/* Where a copy of the frame would go on a stack that ends at `top`. */
GL_INLINE struct gl_range gl_frame_place(const ucontext_t *context, uintptr_t top)
{
    uintptr_t vectors = gl_align_down(top - gl_context_xsave(context).frame_bytes, 64);
    return (struct gl_range){gl_align_down(vectors - sizeof(struct gl_signal_frame), 16) - 8, top};
}

GL_INLINE struct gl_signal_frame *gl_frame_of(ucontext_t *context)
{
    return (struct gl_signal_frame *)((char *)context - offsetof(struct gl_signal_frame, context));
}

/* In a SIGSYS handler: whether the call was a 32-bit one, with other numbers and registers. */
GL_INLINE bool gl_context_call_is_foreign(ucontext_t *context)
{
    return gl_frame_of(context)->info.si_arch != AUDIT_ARCH_X86_64;
}

GL_INLINE struct gl_signal_frame *gl_frame_copy(ucontext_t *context, struct gl_range place)
{
    size_t bytes = gl_context_xsave(context).frame_bytes;
    struct gl_signal_frame *copy = memcpy((void *)place.start, gl_frame_of(context), sizeof *copy);
    ((ucontext_t *)copy->context)->uc_mcontext.fpregs =
        memcpy((void *)gl_align_down(place.end - bytes, 64), context->uc_mcontext.fpregs, bytes);
    return copy;
}

#endif
