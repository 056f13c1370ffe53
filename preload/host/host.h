/* host.h - the state that the library has once in a process: its heap and its options.
 *
 * Ownership  Start-up (preload/process/start.h) fills both. Until then they are zero, which is an
 *            empty heap: lookups fail, so every fast path falls through to its slow one.
 * Locking    The heap's own. The options are constant after start-up. */
#ifndef GL_HOST_H
#define GL_HOST_H

#include "scan/heap/cache.h"
#include "scan/options/options.h"

#define GL_EXPORT __attribute__((visibility("default")))

/* Exports a function of this file under a second name. */
#define GL_ALIAS(name, function) \
    __asm__(".globl " #name "\n.type " #name ", @function\n.set " #name ", " #function)

/* Declares the linker's __start_ or __stop_ symbol of a section, which may be empty. */
#define GL_SECTION_BOUND(name) __asm__(name) __attribute__((weak, visibility("hidden")))

extern struct gl_heap gl_heap;
extern struct gl_options gl_options;

/* The calling thread's cache. Never NULL: it starts as gl_no_cache, which is empty and has no
 * room, so that the fast paths need no test for it. */
extern __thread struct gl_cache *gl_local_cache;
extern struct gl_cache gl_no_cache;

#endif
