#include "preload/waits/blocking.h"

long gl_block_in(struct gl_blocking *blocking, const long args[GL_WAIT_ARGUMENTS],
                 const long named[GL_SYSCALL_ARGUMENTS])
{
    void *function = gl_next_address(blocking->next);
    if (GL_UNLIKELY(gl_load_relaxed(&blocking->owner) == GL_OWNER_UNKNOWN))
        blocking->owner = gl_next_is_glibc(blocking->next) ? GL_OWNER_GLIBC : GL_OWNER_OTHER;
    struct gl_request request = {.number = blocking->number};
    memcpy(request.args, named ? named : args, sizeof request.args);
    bool own = gl_load_relaxed(&blocking->owner) == GL_OWNER_GLIBC;
    return gl_wait_in(function, args, &request, own ? blocking->kind : GL_WAIT_FOREIGN);
}
