/* new.c - the C++ operators new and delete. preload/linker/operators.h decides who gets them. */
#include "preload/linker/operators.h"
#include "preload/linker/symbols.h"
#include "preload/process/start.h"

#include <malloc.h>
#include <stdlib.h>

typedef void (*new_handler)(void);

static new_handler current_handler(void)
{
    new_handler (*get)(void) = gl_symbol("_ZSt15get_new_handlerv");
    if (get)
        return get();
    new_handler (*set)(new_handler) = gl_symbol(GL_SET_NEW_HANDLER); /* before GCC 4.9 */
    new_handler handler = set ? set(NULL) : NULL;
    if (handler)
        set(handler);
    return handler;
}

GL_NOINLINE static void handle_failure(void)
{
    new_handler handler = current_handler();
    if (handler) {
        handler();
        return;
    }
    void (*throw_bad_alloc)(void) = gl_symbol("_ZSt17__throw_bad_allocv");
    if (throw_bad_alloc)
        throw_bad_alloc();
    abort(); /* no runtime that could throw is in sight */
}

GL_INLINE void *try_to_allocate(size_t size, size_t alignment)
{
    return alignment ? memalign(alignment, size) : malloc(size);
}

GL_INLINE void *allocate(size_t size, size_t alignment)
{
    void *block;
    while (GL_UNLIKELY(!(block = try_to_allocate(size, alignment))))
        handle_failure();
    return block;
}

/* The mangled name, the parameters, the same as arguments, and what the standard has the operator
 * do. Calls among them go through the loader, so they reach a replacement in the program. */
#define NOTHROW const void *tag
/* clang-format off */
#define NEW_FORMS(X)                                                                               \
    X(_Znwm, (size_t size), (size), allocate(size, 0))                                             \
    X(_Znam, (size_t size), (size), _Znwm(size))                                                   \
    X(_ZnwmSt11align_val_t, (size_t size, size_t align), (size, align), allocate(size, align))     \
    X(_ZnamSt11align_val_t, (size_t size, size_t align), (size, align),                            \
      _ZnwmSt11align_val_t(size, align))

/* C cannot catch what a handler or a replacement throws, so the runtime's own are preferred. */
#define NOTHROW_FORMS(X)                                                                           \
    X(_ZnwmRKSt9nothrow_t, (size_t size, NOTHROW), (size, tag), try_to_allocate(size, 0))          \
    X(_ZnamRKSt9nothrow_t, (size_t size, NOTHROW), (size, tag), _ZnwmRKSt9nothrow_t(size, tag))    \
    X(_ZnwmSt11align_val_tRKSt9nothrow_t, (size_t size, size_t align, NOTHROW),                    \
      (size, align, tag), try_to_allocate(size, align))                                            \
    X(_ZnamSt11align_val_tRKSt9nothrow_t, (size_t size, size_t align, NOTHROW),                    \
      (size, align, tag), _ZnwmSt11align_val_tRKSt9nothrow_t(size, align, tag))

#define DELETE_FORMS(X)                                                                            \
    X(_ZdlPv, (void *block), (block), free(block))                                                 \
    X(_ZdaPv, (void *block), (block), _ZdlPv(block))                                               \
    X(_ZdlPvm, (void *block, size_t size), (block, size), _ZdlPv(block))                           \
    X(_ZdaPvm, (void *block, size_t size), (block, size), _ZdaPv(block))                           \
    X(_ZdlPvRKSt9nothrow_t, (void *block, NOTHROW), (block, tag), _ZdlPv(block))                   \
    X(_ZdaPvRKSt9nothrow_t, (void *block, NOTHROW), (block, tag), _ZdaPv(block))                   \
    X(_ZdlPvSt11align_val_t, (void *block, size_t align), (block, align), free(block))             \
    X(_ZdaPvSt11align_val_t, (void *block, size_t align), (block, align),                          \
      _ZdlPvSt11align_val_t(block, align))                                                         \
    X(_ZdlPvmSt11align_val_t, (void *block, size_t size, size_t align), (block, size, align),      \
      _ZdlPvSt11align_val_t(block, align))                                                         \
    X(_ZdaPvmSt11align_val_t, (void *block, size_t size, size_t align), (block, size, align),      \
      _ZdaPvSt11align_val_t(block, align))                                                         \
    X(_ZdlPvSt11align_val_tRKSt9nothrow_t, (void *block, size_t align, NOTHROW),                   \
      (block, align, tag), _ZdlPvSt11align_val_t(block, align))                                    \
    X(_ZdaPvSt11align_val_tRKSt9nothrow_t, (void *block, size_t align, NOTHROW),                   \
      (block, align, tag), _ZdaPvSt11align_val_t(block, align))
/* clang-format on */

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the ABI's names */
/* NOLINTBEGIN(bugprone-macro-parentheses): the lists bring their own */
#define DEFINE(type, catches, name, parameters, arguments, standard) \
    GL_OPERATOR(name, catches);                                      \
    GL_EXPORT type name parameters                                   \
    {                                                                \
        gl_ensure_started();                                         \
        void *next = gl_operator##name.next;                         \
        return next ? ((__typeof__(&name))next)arguments : standard; \
    }
#define DEFINE_NEW(...) DEFINE(void *, false, __VA_ARGS__)
#define DEFINE_NOTHROW_NEW(...) DEFINE(void *, true, __VA_ARGS__)
#define DEFINE_DELETE(...) DEFINE(void, false, __VA_ARGS__)

NEW_FORMS(DEFINE_NEW)
NOTHROW_FORMS(DEFINE_NOTHROW_NEW)
DELETE_FORMS(DEFINE_DELETE)
/* NOLINTEND(bugprone-macro-parentheses) */
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
