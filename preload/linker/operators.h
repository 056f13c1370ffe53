/* operators.h - decides whether the program gets our operators new and delete
 * (preload/malloc/new.c).
 *
 * The C++ runtime's operators call malloc, and need no help. An allocator such as jemalloc brings
 * its own, which would bypass gleaner: only those are replaced.
 *
 * Ownership  Start-up writes each `next`, which is constant afterwards. */
#ifndef GL_OPERATORS_H
#define GL_OPERATORS_H

#include <stdbool.h>

struct __attribute__((aligned(32))) gl_operator {
    void *next; /* the definition that ours calls instead of doing the work, or NULL */
    const char *name;
    bool catches; /* a nothrow form */
};

/* Defines `gl_operator##mangled`, in a section that lists them all. */
#define GL_OPERATOR(mangled, is_nothrow)                                                       \
    struct gl_operator gl_operator##mangled __attribute__((section("gl_operators"), used)) = { \
        .name = #mangled, .catches = (is_nothrow)}

#define GL_SET_NEW_HANDLER "_ZSt15set_new_handlerPFvvE"

/* Once, before the program can have loaded a library with dlopen. */
void gl_choose_operators(void);

#endif
