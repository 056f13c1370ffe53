#include "scan/os/pipe_stall.h"

static _Atomic uint64_t calls_began_ns; /* or 0 */

void gl_pipe_calls_begin(void)
{
    calls_began_ns = gl_now_ns();
}

void gl_pipe_calls_end(void)
{
    calls_began_ns = 0;
}

bool gl_pipe_is_stalled(void)
{
    uint64_t began_ns = calls_began_ns;
    return began_ns && gl_now_ns() - began_ns > GL_PIPE_PATIENCE;
}

bool gl_pipe_await_calls(void)
{
    while (calls_began_ns && !gl_pipe_is_stalled())
        gl_sleep_ns(GL_MS);
    return !gl_pipe_is_stalled();
}
