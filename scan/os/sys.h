/* sys.h - system calls and clocks for code inside the host.
 *
 * These calls leave errno alone, are no cancellation points, need no TLS, and are exempt from
 * system call dispatch, so the mprotect barrier does not open their buffers. */
#ifndef GL_SYS_H
#define GL_SYS_H

#include "scan/os/abi.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <time.h>

#define GL_LIKELY(condition) __builtin_expect(!!(condition), 1)
#define GL_UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define GL_INLINE static inline __attribute__((always_inline))
#define GL_NOINLINE __attribute__((noinline))
#define GL_COUNT(array) (sizeof(array) / sizeof((array)[0]))

#define GL_KIB ((size_t)1 << 10)
#define GL_MIB ((size_t)1 << 20)
#define GL_PAGE ((size_t)4096)
#define GL_US UINT64_C(1000)
#define GL_MS UINT64_C(1000000)
#define GL_SECOND UINT64_C(1000000000)

/* The addresses from `start` up to, and without, `end`. */
struct gl_range {
    uintptr_t start, end;
};

/* Returns the kernel's result: -errno on failure. Where a seccomp filter would kill for the call,
 * it is not made, and the result is -ENOSYS (permits.h). */
long gl_syscall(long number, long a, long b, long c, long d, long e, long f);

/* Whatever the filters: for a call that the program asked for. */
long gl_raw_syscall(long number, long a, long b, long c, long d, long e, long f);

#define GL_SYS_PADDED(function, number, a, b, c, d, e, f, ...) \
    function(number, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f))
/* gl_sys(SYS_read, fd, buffer, size) */
#define gl_sys(...) GL_SYS_PADDED(gl_syscall, __VA_ARGS__, 0, 0, 0, 0, 0, 0, 0)
#define gl_sys_raw(...) GL_SYS_PADDED(gl_raw_syscall, __VA_ARGS__, 0, 0, 0, 0, 0, 0, 0)

/* CLOCK_MONOTONIC through the vDSO, which may fall back on a dispatched system call: the
 * collector's signal handlers use gl_clock_ns instead. */
uint64_t gl_now_ns(void);
uint64_t gl_clock_ns(int clock);
void gl_sleep_ns(uint64_t duration);

static inline struct timespec gl_timespec(uint64_t ns)
{
    return (struct timespec){(time_t)(ns / GL_SECOND), (long)(ns % GL_SECOND)};
}

/* Returns a close-on-exec descriptor, or -errno. */
int gl_open(const char *path, int flags);

/* Closes *fd if it is open, and leaves -1. */
void gl_close(int *fd);

/* Retries short writes. Returns false on an error. */
bool gl_write_all(int fd, const void *bytes, size_t size);

/* Reads up to size - 1 bytes and terminates them. Returns the length, or -errno. It takes a
 * descriptor for a moment, so it belongs on a thread with a private descriptor table. */
long gl_read_file(const char *path, char *buffer, size_t size);

static inline size_t gl_min(size_t a, size_t b)
{
    return a < b ? a : b;
}

static inline size_t gl_max(size_t a, size_t b)
{
    return a > b ? a : b;
}

/* a - b, or 0 where that would be negative. */
static inline size_t gl_excess(size_t a, size_t b)
{
    return a > b ? a - b : 0;
}

static inline uintptr_t gl_align_down(uintptr_t value, size_t power_of_two)
{
    return value & ~(power_of_two - 1);
}

static inline uintptr_t gl_align_up(uintptr_t value, size_t power_of_two)
{
    return gl_align_down(value + power_of_two - 1, power_of_two);
}

/* Cut off at the end of the address space. */
static inline struct gl_range gl_range_at(uintptr_t start, size_t bytes)
{
    return (struct gl_range){start, start + gl_min(bytes, UINTPTR_MAX - start)};
}

static inline bool gl_range_has(struct gl_range range, uintptr_t address)
{
    return address >= range.start && address < range.end;
}

/* Empty results have start >= end. */
static inline struct gl_range gl_range_clip(struct gl_range a, struct gl_range b)
{
    return (struct gl_range){gl_max(a.start, b.start), gl_min(a.end, b.end)};
}

static inline bool gl_range_overlaps(struct gl_range a, struct gl_range b)
{
    return gl_max(a.start, b.start) < gl_min(a.end, b.end);
}

static inline struct gl_range gl_range_pages(struct gl_range range)
{
    return (struct gl_range){gl_align_down(range.start, GL_PAGE), gl_align_up(range.end, GL_PAGE)};
}

typedef void gl_range_visitor(void *context, struct gl_range range);

#endif
