/* walk.h - from a frame of the calling thread to the id of its stack, without ever faulting.
 *
 * Ownership  A walker is one thread's at a time.
 * Locking    That of stack_table.h, for a stack or a return address that is new. */
#ifndef GL_WALK_H
#define GL_WALK_H

#include "scan/report/stacks.h"

enum { GL_MEMO_CHECKS = 62 };

/* A walk is a function of the words that it reads. So a later one from the same frame address
 * that finds the same words has the same result, and comparing is far quicker than walking. */
struct gl_memo {
    uintptr_t frame;
    uint32_t stack;
    uint8_t count;
    uint8_t called; /* one call through a pointer may reach several allocators */
    uint16_t version;
    uint64_t checks[GL_MEMO_CHECKS]; /* word << 16 | its distance from `frame`, in words */
};

/* A zeroed one is valid. */
struct gl_walker {
    struct gl_range own_stack; /* the part of the thread's stack that is known to be mapped */
    uintptr_t stack_floor;     /* no frame at or below this belongs to it */
    uint32_t rules_version, walks;
    uint16_t version; /* of the memos that still hold */
    struct gl_memo *memos;

    /* The walk in progress. */
    uintptr_t probed_page;
    bool repeatable;
    struct gl_memo trail;
    uintptr_t frames[GL_STACK_DEPTH];
};

/* At start-up, on the main thread. */
void gl_walk_set_main_thread(void);

/* Hands the walker to the calling thread. */
void gl_walker_adopt(struct gl_walker *walker);

/* With stops deferred. `frame` is the __builtin_frame_address(0) of a caller. */
uint32_t gl_walk(struct gl_walker *walker, uintptr_t frame, enum gl_allocator called);

/* After a call: zeroes the top of the frame that the callee had. */
GL_INLINE void gl_walk_wipe_callee_frame(void)
{
    __asm__ volatile("xorps %%xmm0, %%xmm0\n"
                     ".irp below, 16, 32, 48, 64, 80, 96, 112, 128\n"
                     "movups %%xmm0, -\\below(%%rsp)\n"
                     ".endr"
                     :
                     :
                     : "xmm0", "memory");
}

GL_INLINE void gl_walk_wipe_vector_registers(void)
{
    __asm__ volatile(".irp n, 0, 1, 2, 3, 4, 5, 6, 7\n"
                     "xorps %%xmm\\n, %%xmm\\n\n"
                     ".endr"
                     :
                     :
                     : "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7");
}

#endif
