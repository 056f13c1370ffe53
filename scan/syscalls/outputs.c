/* outputs.c - where the kernel may write during a system call. */
#include "scan/syscalls/syscall_table.h"

#include "scan/os/safe_read.h"

#include <errno.h>
#include <linux/futex.h>
#include <linux/ioctl.h>
#include <netinet/in.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>

/* No fixed-size result of a listed call is longer. */
enum { STRUCTURE_BYTES = 512 };
enum { ZEROCOPY_RECEIVE = 35 }; /* TCP's, whose value points to further buffers */

struct found {
    struct gl_range *ranges;
    size_t count;
};

/* When the list is full, the nearest range grows instead. */
static void add(struct found *found, uintptr_t start, size_t bytes)
{
    if (start < GL_PAGE || !bytes)
        return;
    struct gl_range range = gl_range_at(start, bytes);
    if (found->count < GL_MOST_OUTPUTS) {
        found->ranges[found->count++] = range;
        return;
    }
    struct gl_range *nearest = found->ranges;
    size_t least = SIZE_MAX;
    for (struct gl_range *other = found->ranges; other < found->ranges + GL_MOST_OUTPUTS; other++) {
        size_t gap = gl_excess(other->start, range.end) + gl_excess(range.start, other->end);
        if (gap < least) {
            least = gap;
            nearest = other;
        }
    }
    *nearest =
        (struct gl_range){gl_min(nearest->start, range.start), gl_max(nearest->end, range.end)};
}

static void add_buffer(void *found, struct gl_range buffer)
{
    add(found, buffer.start, buffer.end - buffer.start);
}

/* From here on, false means that the call may write anywhere. */

/* A shared futex in anonymous memory must be writable even to be waited on. */
static bool add_futexes(struct found *found, const uintptr_t *args)
{
    int command = (int)args[1] & FUTEX_CMD_MASK;
    bool simple = command == FUTEX_WAIT || command == FUTEX_WAKE || command == FUTEX_WAIT_BITSET ||
                  command == FUTEX_WAKE_BITSET;
    if (!simple || !(args[1] & FUTEX_PRIVATE_FLAG))
        add(found, args[0], sizeof(uint32_t));
    if (!simple)
        add(found, args[4], sizeof(uint32_t));
    return true;
}

/* The kernel marks the robust mutexes that an exiting thread still holds. */
static bool holds_no_robust_mutex(void)
{
    struct robust_list_head *head = NULL, copy;
    size_t size = 0;
    if (gl_sys(SYS_get_robust_list, 0, &head, &size) < 0)
        return false;
    return !head || (gl_safe_read(&copy, (uintptr_t)head, sizeof copy) &&
                     copy.list.next == &head->list && !copy.list_op_pending);
}

static bool add_special(struct found *found, const struct gl_request *request)
{
    const uintptr_t *args = request->args;
    socklen_t length = 0;
    switch (request->number) {
    case SYS_select:
    case SYS_pselect6:
        for (int set = 1; set <= 3; set++)
            add(found, args[set], (uint32_t)args[0] / 8 + sizeof(long));
        return true;
    case SYS_futex:
        return add_futexes(found, args);
    case SYS_ioctl: /* those of terminals and files; a driver's may follow pointers */
        return _IOC_TYPE(args[1]) == 'T';
    case SYS_getsockopt:
        if (!gl_safe_read(&length, args[4], sizeof length))
            return false;
        add(found, args[3], length);
        return !((int)args[1] == SOL_SOCKET && (int)args[2] == SO_GET_FILTER) &&
               !((int)args[1] == IPPROTO_TCP && (int)args[2] == ZEROCOPY_RECEIVE);
    case SYS_madvise:
        if ((int)args[2] != MADV_DONTNEED && (int)args[2] != MADV_FREE)
            add(found, args[0], args[1]);
        return true;
    case SYS_msgrcv:
        add(found, args[1], args[2] + sizeof(long));
        return true;
    case SYS_mincore:
        add(found, args[2], args[1] / GL_PAGE + 1);
        return true;
    case SYS_prctl:
        return (int)args[0] < PR_SET_MM;
    case SYS_exit:
        return holds_no_robust_mutex();
    default:
        return false;
    }
}

static bool add_outputs(struct found *found, const struct gl_request *request)
{
    const uintptr_t *args = request->args;
    const struct gl_syscall *row = gl_syscall_row(request->number);
    for (unsigned i = 0; i < GL_SYSCALL_ARGUMENTS; i++)
        if (row->structures >> i & 1)
            add(found, args[i], STRUCTURE_BYTES);
    /* No call transfers over 2 GiB, and the upper half of an `int` length may hold anything. */
    switch (row->output) {
    case GL_WRITES_PLAINLY:
        add(found, args[row->array], gl_min(args[row->length], UINT32_MAX) * row->item_bytes);
        return true;
    case GL_WRITES_INDIRECTLY:
        return gl_call_each_buffer(request, add_buffer, found);
    case GL_WRITES_BY_CASE:
        return add_special(found, request);
    default:
        return false;
    }
}

size_t gl_call_outputs(const struct gl_request *request, struct gl_range ranges[GL_MOST_OUTPUTS])
{
    struct found found = {.ranges = ranges};
    if (add_outputs(&found, request))
        return found.count;
    ranges[0] = (struct gl_range){0, UINTPTR_MAX};
    return 1;
}
