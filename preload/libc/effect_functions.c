/* effect_functions.c - libc's functions for the system calls that effects.h has to hear of.
 *
 * A row gives the result's type, the function, its system call, its parameters, the same as
 * arguments, and then those of the system call's arguments that the effects look at. */
#include "preload/libc/effects.h"
#include "preload/linker/next.h"

#include <grp.h>
#include <sched.h>
#include <stdarg.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/shm.h>
#include <sys/socket.h>
#include <unistd.h>

/* glibc exports these without declaring them. */
int capset(void *header, const void *data);
int pivot_root(const char *root, const char *old_root);

/* NOLINTBEGIN(bugprone-macro-parentheses): the lists bring their own */
/* Calls the next definition between the effects, again if they have made way for it. */
#define CALL_AND_RETURN(type, name, arguments)                     \
    gl_effect_before(&effect);                                     \
    type result;                                                   \
    do                                                             \
        result = gl_next(name) arguments;                          \
    while (result == (type)-1 && gl_effect_retry(&effect, errno)); \
    gl_effect_after(&effect, (long)result);                        \
    return result

#define WRAP(type, name, call, parameters, arguments, ...)                       \
    GL_NEXT(name);                                                               \
    GL_EXPORT type name parameters                                               \
    {                                                                            \
        struct gl_effect effect = {.number = SYS_##call, .args = {__VA_ARGS__}}; \
        CALL_AND_RETURN(type, name, arguments);                                  \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

/* clang-format off */
WRAP(int, setuid, setuid, (uid_t id), (id), 0)
WRAP(int, seteuid, setuid, (uid_t id), (id), 0)
WRAP(int, setreuid, setuid, (uid_t real, uid_t effective), (real, effective), 0)
WRAP(int, setresuid, setuid, (uid_t real, uid_t effective, uid_t saved),
     (real, effective, saved), 0)
WRAP(int, setgid, setgid, (gid_t id), (id), 0)
WRAP(int, setegid, setgid, (gid_t id), (id), 0)
WRAP(int, setregid, setgid, (gid_t real, gid_t effective), (real, effective), 0)
WRAP(int, setresgid, setgid, (gid_t real, gid_t effective, gid_t saved),
     (real, effective, saved), 0)
WRAP(int, setgroups, setgroups, (size_t count, const gid_t *groups), (count, groups), 0)
WRAP(int, initgroups, setgroups, (const char *user, gid_t group), (user, group), 0)
WRAP(int, capset, capset, (void *header, const void *data), (header, data), 0)
WRAP(int, chroot, chroot, (const char *path), (path), 0)
WRAP(int, pivot_root, pivot_root, (const char *root, const char *old_root), (root, old_root), 0)
WRAP(int, setrlimit, setrlimit, (__rlimit_resource_t resource, const struct rlimit *limit),
     (resource, limit), resource, (long)limit)
GL_ALIAS(setrlimit64, setrlimit);
WRAP(int, prlimit, prlimit64,
     (pid_t pid, enum __rlimit_resource resource, const struct rlimit *limit, struct rlimit *old),
     (pid, resource, limit, old), pid, resource, (long)limit)
GL_ALIAS(prlimit64, prlimit);
WRAP(int, unshare, unshare, (int flags), (flags), flags)
WRAP(int, setns, setns, (int fd, int kind), (fd, kind), fd, kind)
WRAP(int, close_range, close_range, (unsigned first, unsigned last, int flags),
     (first, last, flags), first, last, flags)
WRAP(int, mprotect, mprotect, (void *start, size_t size, int protection),
     (start, size, protection), (long)start, (long)size)
WRAP(int, pkey_mprotect, pkey_mprotect, (void *start, size_t size, int protection, int key),
     (start, size, protection, key), (long)start, (long)size)
WRAP(int, madvise, madvise, (void *start, size_t size, int advice),
     (start, size, (int)effect.args[2]), (long)start, (long)size, advice)
WRAP(void *, mmap, mmap, (void *start, size_t size, int protection, int flags, int fd, off_t at),
     (start, size, protection, flags, fd, at), (long)start, (long)size, protection, flags)
GL_ALIAS(mmap64, mmap);
WRAP(int, brk, brk, (void *end), (end), 0)
WRAP(void *, sbrk, brk, (intptr_t bytes), (bytes), 0)
WRAP(void *, shmat, shmat, (int id, const void *start, int flags), (id, start, flags), 0)
WRAP(int, munmap, munmap, (void *start, size_t size), (start, size), (long)start, (long)size)
WRAP(int, mlock, mlock, (const void *start, size_t size), (start, size), (long)start, (long)size)
WRAP(int, mlockall, mlockall, (int flags), (flags), flags)
WRAP(int, mlock2, mlock2, (const void *start, size_t size, unsigned flags), (start, size, flags),
     (long)start, (long)size)
WRAP(int, setsockopt, setsockopt,
     (int fd, int level, int option, const void *value, socklen_t size),
     (fd, level, option, value, size), fd, level, option)
/* clang-format on */

/* ---- Variadic functions ---- */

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
    CALL_AND_RETURN(int, prctl, (option, args[1], args[2], args[3], args[4]));
}

GL_NEXT(mremap);

GL_EXPORT void *mremap(void *start, size_t size, size_t new_size, int flags, ...)
{
    va_list rest;
    va_start(rest, flags);
    void *target = va_arg(rest, void *);
    va_end(rest);
    struct gl_effect effect = {
        .number = SYS_mremap,
        .args = {(long)start, (long)size, (long)new_size, flags, (long)target}};
    CALL_AND_RETURN(void *, mremap, (start, size, new_size, flags, target));
}
