// Lets the cases build for an old glibc, by standing in for the simple functions that it lacks.
// It comes before every source file.
#include <features.h>
#include <sys/syscall.h>
#include <sys/types.h>
#include <unistd.h>

#if !__GLIBC_PREREQ(2, 35)
#define epoll_pwait2(...) ((int)syscall(__NR_epoll_pwait2, __VA_ARGS__, 8L))
#endif

#if !__GLIBC_PREREQ(2, 34)
#define CLOSE_RANGE_UNSHARE (1U << 1)
#define SYS_landlock_create_ruleset __NR_landlock_create_ruleset
#define SYS_landlock_restrict_self __NR_landlock_restrict_self
#define close_range(...) syscall(__NR_close_range, __VA_ARGS__)
#define closefrom(first) ((void)close_range(first, ~0U, 0))
#endif

#if !__GLIBC_PREREQ(2, 30)
#define gettid() ((pid_t)syscall(SYS_gettid))
#endif

#if !__GLIBC_PREREQ(2, 27)
#define MADV_WIPEONFORK 18
#define memfd_create(...) ((int)syscall(__NR_memfd_create, __VA_ARGS__))
#define copy_file_range(a, b, c, d, size, flags) \
    syscall(__NR_copy_file_range, a, b, c, d, (size_t)(size), flags)
#endif

#if !__GLIBC_PREREQ(2, 26)
#define reallocarray(block, count, size)                            \
    ((size) && (count) > SIZE_MAX / (size) ? (errno = ENOMEM, NULL) \
                                           : realloc(block, (count) * (size)))
#endif

#if !__GLIBC_PREREQ(2, 25)
static inline void explicit_bzero(void *start, size_t size)
{
    __asm__ volatile("" : : "r"(__builtin_memset(start, 0, size)) : "memory");
}
#endif
