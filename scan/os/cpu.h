/* cpu.h - the small operations that differ between processors. */
#ifndef GL_CPU_H
#define GL_CPU_H

#include "scan/os/features_x86_64.h"
#include "scan/os/sys.h"

#ifndef __x86_64__
#error "gleaner runs on x86-64 only"
#endif

enum { GL_RED_ZONE = 128 };

GL_INLINE void gl_cpu_relax(void)
{
    __builtin_ia32_pause();
}

/* The calling thread's control block. Static TLS lies below it. */
GL_INLINE uintptr_t gl_cpu_thread_pointer(void)
{
    uintptr_t pointer;
    __asm__("mov %%fs:0, %0" : "=r"(pointer));
    return pointer;
}

/* The same, at the price of a system call, for a thread that may have none. */
GL_INLINE uintptr_t gl_cpu_thread_pointer_register(void)
{
    enum { GET_FS = 0x1003 };
    uintptr_t pointer = 0;
    gl_sys(SYS_arch_prctl, GET_FS, &pointer);
    return pointer;
}

/* The base of GS, which no signal frame holds, and which threads and children inherit. */
GL_INLINE uintptr_t gl_cpu_second_thread_register(void)
{
    enum { GET_GS = 0x1004 };
    uintptr_t base = 0;
    gl_sys(SYS_arch_prctl, GET_GS, &base);
    return base;
}

/* The same without a system call, where the kernel allows that (Linux 5.9). */
GL_INLINE uintptr_t gl_cpu_read_second_thread_register(void)
{
    uintptr_t base;
    __asm__ volatile("rdgsbase %0" : "=r"(base));
    return base;
}

/* What glibc XORs into the pointers that it saves in a jmp_buf. */
GL_INLINE uintptr_t gl_cpu_pointer_guard(void)
{
    uintptr_t guard;
    __asm__("mov %%fs:0x30, %0" : "=r"(guard));
    return guard;
}

GL_INLINE uintptr_t gl_cpu_scramble(uintptr_t word, uintptr_t guard)
{
    return (word ^ guard) << 17 | (word ^ guard) >> 47;
}

GL_INLINE uintptr_t gl_cpu_unscramble(uintptr_t word, uintptr_t guard)
{
    return (word >> 17 | word << 47) ^ guard;
}

/* Whether the caller's is laid out as the next function assumes. */
GL_INLINE bool gl_cpu_control_block_is_known(void)
{
    const uintptr_t *own = (const uintptr_t *)gl_cpu_thread_pointer();
    return own[2] == (uintptr_t)own;
}

/* Makes a control block that satisfies compiled code: self pointers, stack and pointer guards. */
GL_INLINE void gl_cpu_fake_control_block(uintptr_t *block)
{
    const uintptr_t *own = (const uintptr_t *)gl_cpu_thread_pointer();
    block[0] = block[2] = (uintptr_t)block;
    block[5] = own[5];
    block[6] = own[6];
}

/* clone(2) for a thread that runs body(argument) on `stack_top` and then exits. `tid` is both the
 * parent's and the child's tid word. Returns the tid, or -errno. */
long gl_cpu_clone(unsigned long flags, void *stack_top, void *tid, void *control_block,
                  void (*body)(void *), void *argument);

/* Calls body(argument) on another stack. */
void gl_cpu_call_on_stack(void *argument, void (*body)(void *), void *stack_top);

/* The same, and leaves in no register or on the caller's stack what `body` has worked with. */
void gl_cpu_call_without_trace(void *argument, void (*body)(void *), void *stack_top,
                               bool has_xsave);

GL_INLINE bool gl_cpu_has_xsave(void)
{
    return gl_cpu_has_avx(); /* without it, fxsave covers every register */
}

/* Calls body(argument) and returns true; or false, if resumed at gl_cpu_try_failed with the stack
 * pointer that it left in *stack_pointer. */
bool gl_cpu_try(void *argument, void (*body)(void *), uintptr_t *stack_pointer);
extern const char gl_cpu_try_failed[];

/* For safe_read.c. Returns whether all was copied. A fault at the first label can be resumed at the
 * second. */
bool gl_cpu_copy(void *to, uintptr_t from, size_t size);
extern const char gl_cpu_copying[], gl_cpu_copied[];

/* The code whose system calls are exempt from dispatch. */
GL_INLINE struct gl_range gl_cpu_exempt_code(void)
{
    extern const char gl_exempt_start[] __asm__("__start_gl_exempt")
        __attribute__((visibility("hidden")));
    extern const char gl_exempt_end[] __asm__("__stop_gl_exempt")
        __attribute__((visibility("hidden")));
    return (struct gl_range){(uintptr_t)gl_exempt_start, (uintptr_t)gl_exempt_end};
}

#endif
