/* descriptor_functions.c - libc's functions that open and close descriptors, except those that
 * block (preload/waits). None takes more than four words, so one shape of wrapper passes on the
 * arguments of all, variadic or not. */
#include "preload/linker/next.h"
#include "preload/resources/descriptors.h"

#include <dirent.h>
#include <stdio.h>

/* The dots make the caller say that no vector register holds an argument. */
typedef long any_function(long a, ...);

static void opened_one(long first, long fourth, long result)
{
    (void)first, (void)fourth;
    gl_descriptor_opened((int)result);
}

static void opened_pair(const int *pair, long result)
{
    if ((int)result != 0)
        return;
    gl_descriptor_opened(pair[0]);
    gl_descriptor_opened(pair[1]);
}

static void opened_pipe(long first, long fourth, long result)
{
    (void)fourth;
    opened_pair((const int *)first, result);
}

static void opened_sockets(long first, long fourth, long result)
{
    (void)first;
    opened_pair((const int *)fourth, result);
}

static void opened_stream(long first, long fourth, long result)
{
    (void)first, (void)fourth;
    if (result)
        gl_descriptor_opened(((FILE *)result)->_fileno);
}

static void opened_directory(long first, long fourth, long result)
{
    (void)first, (void)fourth;
    if (result)
        gl_descriptor_opened(dirfd((DIR *)result));
}

#define OPENS(name, opened)                                                           \
    GL_NEXT(name);                                                                    \
    GL_EXPORT long wrap_##name(long a, long b, long c, long d) __asm__(#name);        \
    long wrap_##name(long a, long b, long c, long d)                                  \
    {                                                                                 \
        long result = ((any_function *)gl_next_address(&gl_next_##name))(a, b, c, d); \
        if (gl_stack_table_is_open())                                                 \
            opened(a, d, result);                                                     \
        return result;                                                                \
    }

/* clang-format off */
OPENS(open, opened_one)           OPENS(open64, opened_one)
OPENS(__open_2, opened_one)       OPENS(__open64_2, opened_one)
OPENS(openat, opened_one)         OPENS(openat64, opened_one)
OPENS(__openat_2, opened_one)     OPENS(__openat64_2, opened_one)
OPENS(creat, opened_one)          OPENS(creat64, opened_one)
OPENS(mkstemp, opened_one)        OPENS(mkstemp64, opened_one)
OPENS(mkostemp, opened_one)       OPENS(mkostemp64, opened_one)
OPENS(dup, opened_one)            OPENS(socket, opened_one)
OPENS(epoll_create, opened_one)   OPENS(epoll_create1, opened_one)
OPENS(inotify_init, opened_one)   OPENS(inotify_init1, opened_one)
OPENS(eventfd, opened_one)        OPENS(timerfd_create, opened_one)
OPENS(dup2, opened_one)           OPENS(dup3, opened_one)
OPENS(memfd_create, opened_one)
OPENS(pipe, opened_pipe)          OPENS(pipe2, opened_pipe)
OPENS(fopen, opened_stream)       OPENS(fopen64, opened_stream)
OPENS(tmpfile, opened_stream)     OPENS(tmpfile64, opened_stream)
OPENS(socketpair, opened_sockets) OPENS(opendir, opened_directory)

GL_NEXT(fclose);
/* clang-format on */

GL_EXPORT int fclose(FILE *stream)
{
    if (gl_stack_table_is_open())
        gl_descriptor_closing(stream->_fileno);
    return gl_next(fclose)(stream);
}

GL_NEXT(closedir);

GL_EXPORT int closedir(DIR *directory)
{
    __asm__("" : "+r"(directory)); /* glibc's answers NULL with EINVAL, whatever its header says */
    if (gl_stack_table_is_open() && directory)
        gl_descriptor_closing(dirfd(directory));
    return gl_next(closedir)(directory);
}
