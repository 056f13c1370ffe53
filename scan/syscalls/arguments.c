/* arguments.c - what follows from a call's row together with its arguments. */
#include "scan/os/iovecs.h"
#include "scan/os/safe_read.h"
#include "scan/os/uring_abi.h"
#include "scan/syscalls/syscall_table.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/uio.h>

enum { RING_ARGUMENT_WORDS = 3 };
enum { FUTEX_WAITER_WORDS = 3, MOST_FUTEX_WAITERS = 128 };

static enum gl_waiting futex_waiting(const uintptr_t *args)
{
    int command = (int)args[1] & FUTEX_CMD_MASK;
    if (command != FUTEX_WAIT && command != FUTEX_WAIT_BITSET)
        return GL_NEVER_SLEEPS;
    return command == FUTEX_WAIT && args[3] ? GL_RESTART_BLOCK : GL_REISSUE;
}

struct gl_syscall gl_syscall_of(const struct gl_request *request)
{
    const uintptr_t *args = request->args;
    struct gl_syscall row = *gl_syscall_row(request->number);
    switch (request->number) {
    case SYS_futex:
        row.waiting = (uint8_t)futex_waiting(args);
        break;
    case SYS_clock_nanosleep:
        row.waiting = args[1] & TIMER_ABSTIME ? GL_REISSUE : GL_RESTART_BLOCK;
        break;
    case SYS_fcntl:
        if ((int)args[1] != F_SETLKW && (int)args[1] != F_OFD_SETLKW)
            row.waiting = GL_NEVER_SLEEPS;
        break;
    case SYS_io_uring_enter: /* an extended argument, too, begins with the mask's address */
        if (!(args[3] & IORING_ENTER_EXT_ARG))
            row.reach = GL_REACHES_ARGUMENTS;
        if (!(args[3] & IORING_ENTER_GETEVENTS))
            row.mask = GL_NO_MASK;
        break;
    case SYS_rt_sigprocmask:
        if ((int)args[0] == SIG_UNBLOCK)
            row.mask = GL_NO_MASK;
        break;
    case SYS_rt_sigaction:
        row.in_place = args[1] != 0;
        break;
    case SYS_setrlimit:
        row.in_place = args[0] == RLIMIT_DATA;
        break;
    case SYS_prlimit64:
        row.in_place = args[1] == RLIMIT_DATA && args[2];
        break;
    case SYS_prctl:
        row.in_place = args[0] == PR_SET_SECCOMP || args[0] == PR_SET_SYSCALL_USER_DISPATCH;
        break;
    default:
        break;
    }
    return row;
}

bool gl_call_sleeps(const struct gl_request *request)
{
    return gl_syscall_of(request).waiting != GL_NEVER_SLEEPS;
}

bool gl_call_mask(const struct gl_request *request, uint64_t *mask)
{
    struct gl_syscall row = gl_syscall_of(request);
    uintptr_t address = row.mask == GL_MASK_WHILE_WAITING ? request->args[row.mask_at] : 0;
    if (address && row.reach != GL_REACHES_ARGUMENTS &&
        !gl_safe_read(&address, address, sizeof address))
        return false;
    return address && gl_safe_read(mask, address, sizeof *mask);
}

static bool each_in_vector(uintptr_t iovecs, size_t count, gl_range_visitor *visit, void *context)
{
    visit(context, gl_range_at(iovecs, 0));
    return gl_iovecs_each(NULL, iovecs, gl_min(count, UIO_MAXIOV), visit, context);
}

bool gl_call_each_buffer(const struct gl_request *request, gl_range_visitor *visit, void *context)
{
    enum gl_reach reach = gl_syscall_row(request->number)->reach;
    uintptr_t address = request->args[1];
    size_t count = reach == GL_REACHES_MESSAGE ? 1 : gl_min((unsigned)request->args[2], UIO_MAXIOV);
    if (reach == GL_REACHES_VECTOR)
        return each_in_vector(address, count, visit, context);
    visit(context, gl_range_at(address, count * sizeof(struct mmsghdr)));
    for (size_t i = 0; i < count; i++) {
        struct msghdr message;
        if (!gl_safe_read(&message, address + i * sizeof(struct mmsghdr), sizeof message) ||
            !each_in_vector((uintptr_t)message.msg_iov, message.msg_iovlen, visit, context))
            return false;
        visit(context, gl_range_at((uintptr_t)message.msg_name, message.msg_namelen));
        visit(context, gl_range_at((uintptr_t)message.msg_control, message.msg_controllen));
    }
    return true;
}

/* ---- Reach. Lengths and flags are tested along with the pointers, which does no harm. ---- */

struct search {
    gl_address_test *matters;
    const void *context;
    bool found;
};

static void test_buffer(void *context, struct gl_range buffer)
{
    struct search *search = context;
    search->found |= search->matters(search->context, buffer.start);
}

static bool any_of(const struct search *search, const uintptr_t *words, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (search->matters(search->context, words[i]))
            return true;
    return false;
}

static bool any_at(const struct search *search, uintptr_t address, size_t count)
{
    uintptr_t batch[128];
    for (size_t done = 0, size; address && done < count; done += size) {
        size = gl_min(count - done, GL_COUNT(batch));
        if (!gl_safe_read(batch, address + done * sizeof *batch, size * sizeof *batch) ||
            any_of(search, batch, size))
            return true;
    }
    return false;
}

bool gl_call_reaches(const struct gl_request *request, gl_address_test *matters,
                     const void *context)
{
    struct search search = {matters, context, false};
    const uintptr_t *args = request->args;
    struct gl_syscall row = gl_syscall_of(request);
    if (any_of(&search, args, GL_SYSCALL_ARGUMENTS))
        return true;
    switch (row.reach) {
    case GL_REACHES_VECTOR:
    case GL_REACHES_MESSAGE:
    case GL_REACHES_MESSAGES:
        return !gl_call_each_buffer(request, test_buffer, &search) || search.found;
    case GL_REACHES_MASK:
        return any_at(&search, args[row.mask_at], 1);
    case GL_REACHES_FUTEXES:
        return any_at(&search, args[0],
                      gl_min((unsigned)args[1], MOST_FUTEX_WAITERS) * FUTEX_WAITER_WORDS);
    case GL_REACHES_RING_WAIT:
        return any_at(&search, args[row.mask_at], RING_ARGUMENT_WORDS);
    default:
        return false;
    }
}
