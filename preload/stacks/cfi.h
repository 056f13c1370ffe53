/* cfi.h - asks libunwind how to step out of the frame at a code address, by its call frame
 * information (CFI). The answer is a rule of one word.
 *
 * Locking  The lock of stack_table.h, which also guards the one stack that libunwind runs on.
 * Signals  The program's are blocked meanwhile. */
#ifndef GL_CFI_H
#define GL_CFI_H

#include "scan/os/sys.h"

enum {
    GL_RULE_KNOWN = 1 << 0,     /* the address is in a module; no remembered rule is 0 */
    GL_RULE_HIDDEN = 1 << 1,    /* the frame is not recorded: gleaner's own, or in no module */
    GL_RULE_OUTERMOST = 1 << 2, /* the stack ends here */
    GL_RULE_OPAQUE = 1 << 3,    /* it goes on, but cannot be followed */
    GL_RULE_FROM_BP = 1 << 4,   /* the base is the frame pointer, else the stack pointer */
    GL_RULE_INDIRECT = 1 << 5,  /* see below: a realigned stack, or a signal's frame */
    GL_RULE_SIGNAL = 1 << 6,    /* the next address is an interrupted one, not a return address */
    GL_RULE_SAVES_BP = 1 << 7,  /* the caller's frame pointer is in this frame */
    GL_RULE_GENERATION_BITS = 20,
    GL_RULE_FRAME_BITS = 21,
    GL_RULE_BP_BITS = 15,
};

/* The caller's stack pointer is base + frame_words, or with GL_RULE_INDIRECT is stored there. The
 * return address lies below it, or in a signal's frame next above where it is stored. A saved frame
 * pointer lies bp_words beyond base + frame_words. */
struct gl_rule {
    uint64_t flags : 8;
    uint64_t generation : GL_RULE_GENERATION_BITS; /* the first of its module */
    uint64_t frame_words : GL_RULE_FRAME_BITS;     /* both signed: see gl_rule_bytes */
    uint64_t bp_words : GL_RULE_BP_BITS;
};

/* A field of `bits` bits counts words from the middle of its range. */
GL_INLINE uintptr_t gl_rule_bytes(uint64_t field, unsigned bits)
{
    return (field - (UINT64_C(1) << (bits - 1))) * 8;
}

/* From the constructor. Returns NULL, or what went wrong. */
const char *gl_cfi_load(void);

/* Under the lock. `module` bounds what libunwind may read. Uses little of the caller's stack. */
struct gl_rule gl_cfi_rule(uintptr_t return_address, struct gl_range module, uintptr_t frame_table);

#endif
