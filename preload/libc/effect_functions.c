/* effect_functions.c - libc's functions for the system calls in effects.c and confinement.c. */
#include "preload/libc/effects.h"
#include "preload/linker/next.h"

#include <grp.h>
#include <sched.h>
#include <stdarg.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

/* glibc exports these without declaring them. */
int capset(void *header, const void *data);
int pivot_root(const char *root, const char *old_root);

#define WRAP(name, call, parameters, arguments, ...)                             \
    GL_NEXT(name);                                                               \
    GL_EXPORT int name parameters                                                \
    {                                                                            \
        struct gl_effect effect = {.number = SYS_##call, .args = {__VA_ARGS__}}; \
        gl_effect_before(&effect);                                               \
        int result;                                                              \
        do                                                                       \
            result = gl_next(name) arguments;                                    \
        while (result < 0 && gl_effect_retry(&effect, errno));                   \
        gl_effect_after(&effect, result);                                        \
        return result;                                                           \
    }

/* clang-format off */
WRAP(setuid, setuid, (uid_t id), (id), 0)
WRAP(seteuid, setuid, (uid_t id), (id), 0)
WRAP(setreuid, setuid, (uid_t real, uid_t effective), (real, effective), 0)
WRAP(setresuid, setuid, (uid_t real, uid_t effective, uid_t saved), (real, effective, saved), 0)
WRAP(setgid, setgid, (gid_t id), (id), 0)
WRAP(setegid, setgid, (gid_t id), (id), 0)
WRAP(setregid, setgid, (gid_t real, gid_t effective), (real, effective), 0)
WRAP(setresgid, setgid, (gid_t real, gid_t effective, gid_t saved), (real, effective, saved), 0)
WRAP(setgroups, setgroups, (size_t count, const gid_t *groups), (count, groups), 0)
WRAP(initgroups, setgroups, (const char *user, gid_t group), (user, group), 0)
WRAP(capset, capset, (void *header, const void *data), (header, data), 0)
WRAP(chroot, chroot, (const char *path), (path), 0)
WRAP(pivot_root, pivot_root, (const char *root, const char *old_root), (root, old_root), 0)
WRAP(setrlimit, setrlimit, (__rlimit_resource_t resource, const struct rlimit *limit),
     (resource, limit), resource, (long)limit)
GL_ALIAS(setrlimit64, setrlimit);
WRAP(prlimit, prlimit64,
     (pid_t pid, enum __rlimit_resource resource, const struct rlimit *limit, struct rlimit *old),
     (pid, resource, limit, old), pid, resource, (long)limit)
GL_ALIAS(prlimit64, prlimit);
WRAP(unshare, unshare, (int flags), (flags), flags)
WRAP(setns, setns, (int fd, int kind), (fd, kind), fd, kind)
WRAP(close_range, close_range, (unsigned first, unsigned last, int flags), (first, last, flags),
     first, last, flags)
WRAP(mprotect, mprotect, (void *start, size_t size, int protection), (start, size, protection),
     (long)start, (long)size)
WRAP(pkey_mprotect, pkey_mprotect, (void *start, size_t size, int protection, int key),
     (start, size, protection, key), (long)start, (long)size)
WRAP(madvise, madvise, (void *start, size_t size, int advice), (start, size, (int)effect.args[2]),
     (long)start, (long)size, advice)
WRAP(munmap, munmap, (void *start, size_t size), (start, size), (long)start, (long)size)
WRAP(mlock, mlock, (const void *start, size_t size), (start, size), (long)start, (long)size)
WRAP(mlockall, mlockall, (int flags), (flags), flags)
WRAP(mlock2, mlock2, (const void *start, size_t size, unsigned flags), (start, size, flags),
     (long)start, (long)size)
WRAP(setsockopt, setsockopt, (int fd, int level, int option, const void *value, socklen_t size),
     (fd, level, option, value, size), fd, level, option)
/* clang-format on */

GL_NEXT(prctl);

GL_EXPORT int prctl(int option, ...)
{
    struct gl_effect effect = {.number = SYS_prctl, .args = {option}};
    long *args = effect.args;
    va_list rest;
    va_start(rest, option);
    for (int i = 1; i < 5; i++)
        args[i] = va_arg(rest, long);
    va_end(rest);
    gl_effect_before(&effect);
    int result = gl_next(prctl)(option, args[1], args[2], args[3], args[4]);
    gl_effect_after(&effect, result);
    return result;
}

GL_NEXT(mmap);

GL_EXPORT void *mmap(void *start, size_t size, int protection, int flags, int fd, off_t offset)
{
    struct gl_effect effect = {.number = SYS_mmap,
                               .args = {(long)start, (long)size, protection, flags}};
    gl_effect_before(&effect);
    void *result;
    do
        result = gl_next(mmap)(start, size, protection, flags, fd, offset);
    while (result == MAP_FAILED && gl_effect_retry(&effect, errno));
    return result;
}
GL_ALIAS(mmap64, mmap);

GL_NEXT(mremap);

GL_EXPORT void *mremap(void *start, size_t size, size_t new_size, int flags, ...)
{
    va_list rest;
    va_start(rest, flags);
    void *target = va_arg(rest, void *), *result;
    va_end(rest);
    struct gl_effect effect = {
        .number = SYS_mremap,
        .args = {(long)start, (long)size, (long)new_size, flags, (long)target}};
    gl_effect_before(&effect);
    do
        result = gl_next(mremap)(start, size, new_size, flags, target);
    while (result == MAP_FAILED && gl_effect_retry(&effect, errno));
    gl_effect_after(&effect, (long)result);
    return result;
}
