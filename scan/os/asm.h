/* asm.h - boilerplate for assembly files. */
#ifndef GL_ASM_H
#define GL_ASM_H

/* clang-format off */
#define GL_LABEL(name) .globl name; .hidden name; name:
#define GL_FUNCTION(name) .type name, @function; .p2align 4; GL_LABEL(name) .cfi_startproc
#define GL_EXPORTED(name) .globl name; .type name, @function; .p2align 4; name: .cfi_startproc
#define GL_END(name) .cfi_endproc; .size name, . - name
/* clang-format on */

#endif
