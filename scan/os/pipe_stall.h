/* pipe_stall.h - whether the collector is held up by a pipe.
 *
 * A blocked splice keeps its pipe locked, and other calls on that pipe wait for it, deaf to
 * signals. The program must not wait for a collector that is inside such a call.
 *
 * Locking  None. Only one thread at a time begins and ends; any thread may ask. */
#ifndef GL_PIPE_STALL_H
#define GL_PIPE_STALL_H

#include "scan/os/sys.h"

/* A call that takes longer counts as stalled. */
#define GL_PIPE_PATIENCE (100 * GL_MS)

/* Around calls on one of the program's pipes. */
void gl_pipe_calls_begin(void);
void gl_pipe_calls_end(void);

bool gl_pipe_is_stalled(void);

/* Waits for those calls. Returns false if they stall instead. */
bool gl_pipe_await_calls(void);

#endif
