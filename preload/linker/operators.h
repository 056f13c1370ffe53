/* operators.h - the C++ operators new and delete.
 *
 * The C++ runtime's call malloc, and need no help. An allocator such as jemalloc brings its own,
 * which would bypass gleaner: only those are replaced. */
#ifndef GL_OPERATORS_H
#define GL_OPERATORS_H

/* Once, before the program can have loaded a library with dlopen. */
void gl_choose_operators(void);

#endif
