/* symbols.h - the dynamic symbols of the loaded modules. */
#ifndef GL_SYMBOLS_H
#define GL_SYMBOLS_H

#include <stdbool.h>

/* Makes libc's own symbol table lead to our allocator and sigaction, for dlsym on libc's handle;
 * with `wrappers`, to everything that we interpose, for a library that binds to libc first
 * (RTLD_DEEPBIND). */
void gl_redirect_libc(bool wrappers);

#endif
