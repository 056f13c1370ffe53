/* threads.h - the program's threads and stacks, as they come and go. */
#ifndef GL_PRELOAD_THREADS_H
#define GL_PRELOAD_THREADS_H

#include "scan/world/threads.h"

/* With stops deferred: the caller's cache, made if need be; gl_no_cache when memory runs out. */
struct gl_cache *gl_thread_cache(void);

/* Before the program runs on memory of its own choosing. */
void gl_new_stack(struct gl_range stack);

#endif
