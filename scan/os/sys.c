#include "scan/os/sys.h"

#include "scan/os/permits.h"

#include <errno.h>
#include <fcntl.h>
#include <time.h>

long gl_syscall(long number, long a, long b, long c, long d, long e, long f)
{
    return gl_permits_call(number) ? gl_raw_syscall(number, a, b, c, d, e, f) : -ENOSYS;
}

static uint64_t to_ns(struct timespec time)
{
    return (uint64_t)time.tv_sec * GL_SECOND + (uint64_t)time.tv_nsec;
}

/* An old glibc's clock_gettime crashes until libc's own constructor has found the vDSO. */
static _Atomic bool libc_is_ready;

__attribute__((constructor)) static void note_libc_ready(void)
{
    libc_is_ready = true;
}

uint64_t gl_now_ns(void)
{
    if (GL_UNLIKELY(!libc_is_ready))
        return gl_clock_ns(CLOCK_MONOTONIC);
    struct timespec now = {0};
    clock_gettime(CLOCK_MONOTONIC, &now);
    return to_ns(now);
}

uint64_t gl_clock_ns(int clock)
{
    struct timespec now = {0};
    gl_sys(SYS_clock_gettime, clock, &now);
    return to_ns(now);
}

void gl_sleep_ns(uint64_t duration)
{
    struct timespec time = gl_timespec(duration);
    gl_sys(SYS_clock_nanosleep, CLOCK_MONOTONIC, 0, &time, NULL);
}

bool gl_write_all(int fd, const void *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        long written = gl_sys(SYS_write, fd, (const char *)bytes + done, size - done);
        if (written <= 0 && written != -EINTR)
            return false;
        done += written > 0 ? (size_t)written : 0;
    }
    return true;
}

int gl_open(const char *path, int flags)
{
    return (int)gl_sys(SYS_openat, AT_FDCWD, path, flags | O_CLOEXEC | O_NOCTTY, 0666);
}

void gl_close(int *fd)
{
    if (*fd >= 0)
        gl_sys(SYS_close, *fd);
    *fd = -1;
}

long gl_read_file(const char *path, char *buffer, size_t size)
{
    int fd = gl_open(path, O_RDONLY);
    if (fd < 0)
        return fd;
    size_t length = 0;
    long got;
    while ((got = gl_sys(SYS_read, fd, buffer + length, size - 1 - length)) > 0)
        length += (size_t)got;
    gl_close(&fd);
    buffer[length] = '\0';
    return got < 0 ? got : (long)length;
}
