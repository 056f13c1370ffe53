/* Linked into hiccup with --wrap=clock_gettime: notes each long gap between two readings of the
 * clock, and at exit prints "START_NS LENGTH_NS QUEUED_NS" for each to stderr. QUEUED_NS is the
 * time since the gap before in which the thread waited for a core. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

enum { STALL_NS = 250000, MOST_STALLS = 1 << 18 };

static struct {
    long start_ns, length_ns, queued_ns;
} stalls[MOST_STALLS];
static size_t count;

int __real_clock_gettime(clockid_t clock, struct timespec *time);

static long queued_since_last_call(void)
{
    static int fd = -1;
    static long total_ns;
    char text[128] = "";
    long before_ns = total_ns;
    if (fd < 0)
        fd = open("/proc/thread-self/schedstat", O_RDONLY);
    if (pread(fd, text, sizeof text - 1, 0) > 0)
        sscanf(text, "%*d %ld", &total_ns);
    return total_ns - before_ns;
}

int __wrap_clock_gettime(clockid_t clock, struct timespec *time)
{
    static long last_ns;
    int result = __real_clock_gettime(clock, time);
    long now_ns = time->tv_sec * 1000000000 + time->tv_nsec;
    if (last_ns == 0) {
        queued_since_last_call();
    } else if (now_ns - last_ns > STALL_NS && count < MOST_STALLS) {
        stalls[count].start_ns = last_ns;
        stalls[count].length_ns = now_ns - last_ns;
        stalls[count++].queued_ns = queued_since_last_call();
    }
    last_ns = now_ns;
    return result;
}

__attribute__((destructor)) static void print_stalls(void)
{
    for (size_t i = 0; i < count; i++)
        fprintf(stderr, "%ld %ld %ld\n", stalls[i].start_ns, stalls[i].length_ns,
                stalls[i].queued_ns);
}
