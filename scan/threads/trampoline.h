/* trampoline.h - where a thread makes a system call on the program's behalf.
 *
 * A handler sends the thread here to go on with a call that a stop interrupted or that dispatch
 * trapped. The trampoline uses no stack, and is entered without sigreturn, which would discard the
 * kernel's record of a sleep's deadline. Every handler first undoes the trampoline. So the
 * program's handlers see the context that they would have seen without it, and trampolines never
 * nest.
 *
 * Ownership  A thread's trampolines are in its record. The collector reads the call of a sleeper.
 * Signals    All but gl_program_syscall runs in the handler.
 *
 * Invariant
 *   trampoline.check_in  A thread that a stop leaves asleep has its registers on record. When it
 *                        wakes, it becomes GL_RUNNING and then looks for a stop, before it runs
 *                        any of the program's code. */
#ifndef GL_TRAMPOLINE_H
#define GL_TRAMPOLINE_H

/* Offsets in struct gl_trampoline, for the assembly. */
#define GL_TRAMPOLINE_RBX 0
#define GL_TRAMPOLINE_PC 8
#define GL_TRAMPOLINE_ARGS 16
#define GL_TRAMPOLINE_STEP 64
#define GL_TRAMPOLINE_MASK 120
#define GL_TRAMPOLINE_RESULT 128
#define GL_TRAMPOLINE_STATE 136
#define GL_TRAMPOLINE_WATCHED 144
#define GL_TRAMPOLINE_EXPECTED 148
#define GL_TRAMPOLINE_PID 152
#define GL_TRAMPOLINE_TID 156

#ifndef __ASSEMBLER__

#include "scan/os/lock.h"
#include "scan/syscalls/resumption.h"

struct gl_thread;

struct gl_trampoline {
    uintptr_t rbx, pc, args[GL_SYSCALL_ARGUMENTS]; /* the program's, restored on the way out */
    struct gl_request step;                        /* the call to make now */
    uint64_t mask;                                 /* the signal mask to make it under */
    long result;
    _Atomic uint32_t *state;
    /* Unless (gl_attention & watched) == expected after the call, it enters the handler again. */
    uint32_t watched, expected;
    int pid, tid;

    uint64_t program_mask;
    struct gl_call call;
};

/* If `context` is inside the trampoline, turns it back into the program's, just after its call, and
 * returns the call. Else NULL. */
struct gl_call *gl_trampoline_undo(struct gl_thread *thread, ucontext_t *context);

/* If the signal interrupted a call of the program's, leaves `context` just after it and
 * returns the call. Else NULL. */
struct gl_call *gl_trampoline_adopt(struct gl_thread *thread, ucontext_t *context);

/* A call that has not begun, with `context` just after it. */
struct gl_call *gl_trampoline_new_call(struct gl_thread *thread, ucontext_t *context, long number);

/* Ends the call as a signal for the program would have. */
void gl_trampoline_interrupt(struct gl_call *call, ucontext_t *context, bool restart);

/* Leaves the handler for the call's next step. Returns if the call is finished. */
void gl_trampoline_resume(struct gl_thread *thread, struct gl_call *call, ucontext_t *context);

/* Has a clone that dispatch trapped be made from code that is exempt. There is room for one
 * return address, so this fails for a second call site. */
bool gl_trampoline_repeat_clone(ucontext_t *context);

/* The number of the call that has just returned, from the instructions before it; or -1. */
long gl_call_number_at(ucontext_t *context);

/* syscall(2) for the program's sake: dispatched, and with a number that can be recovered. */
long gl_program_syscall(long number, long a, long b, long c, long d, long e, long f);

#endif
#endif
