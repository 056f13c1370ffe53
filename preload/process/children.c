/* children.c - libc's functions that start a child without fork, and that reap one: for the census.
 */
#include "preload/linker/next.h"
#include "preload/reporting/census.h"

#include <spawn.h>
#include <sys/resource.h>
#include <sys/wait.h>

GL_NEXT(posix_spawn);
GL_NEXT(posix_spawnp);

/* A program that was linked before glibc 2.15 binds to older versions, which differ. */
__asm__(".symver gl_spawn, posix_spawn@@GLIBC_2.15\n"
        ".symver gl_spawn_from_path, posix_spawnp@@GLIBC_2.15");

#define WRAP_SPAWN(wrapper, function)                                                              \
    GL_EXPORT int wrapper(pid_t *pid, const char *file, const posix_spawn_file_actions_t *actions, \
                          const posix_spawnattr_t *attributes, char *const arguments[],            \
                          char *const environment[])                                               \
    {                                                                                              \
        pid_t unwanted;                                                                            \
        pid = pid ?: &unwanted;                                                                    \
        int error = gl_next(function)(pid, file, actions, attributes, arguments, environment);     \
        if (!error)                                                                                \
            gl_census_spawned(*pid, file);                                                         \
        return error;                                                                              \
    }

WRAP_SPAWN(gl_spawn, posix_spawn)
WRAP_SPAWN(gl_spawn_from_path, posix_spawnp)

static pid_t reaped(pid_t pid, const int *status)
{
    if (pid > 0 && gl_census_is_taken() && (WIFEXITED(*status) || WIFSIGNALED(*status)))
        gl_census_reaped(pid, *status);
    return pid;
}

GL_NEXT(wait);
GL_NEXT(waitpid);
GL_NEXT(wait3);
GL_NEXT(wait4);

GL_EXPORT pid_t wait(int *status)
{
    int unwanted;
    status = status ?: &unwanted;
    return reaped(gl_next(wait)(status), status);
}

GL_EXPORT pid_t waitpid(pid_t pid, int *status, int options)
{
    int unwanted;
    status = status ?: &unwanted;
    return reaped(gl_next(waitpid)(pid, status, options), status);
}

GL_EXPORT pid_t wait3(int *status, int options, struct rusage *usage)
{
    int unwanted;
    status = status ?: &unwanted;
    return reaped(gl_next(wait3)(status, options, usage), status);
}

GL_EXPORT pid_t wait4(pid_t pid, int *status, int options, struct rusage *usage)
{
    int unwanted;
    status = status ?: &unwanted;
    return reaped(gl_next(wait4)(pid, status, options, usage), status);
}
