#include "tools/outside/interrupted_calls.h"

#include "scan/os/lines.h"
#include "tools/outside/proc_files.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/xattr.h>
#include <unistd.h>

enum { MEMORY_DEVICE_MAJOR = 1, LAST_ENDLESS_MINOR = 9 };

enum channel {
    MAY_END_EARLY, /* so a short count needs no mending */
    NEVER_WAITS,
    PIPE_OR_DEVICE,
    LOCAL_SOCKET,
    OTHER_SOCKET
};

/* What will lie on the thread's stack. Only a call that has a vector needs more than the plan. */
struct rest {
    struct transfer_plan plan;
    struct msghdr message;
    struct iovec parts[IOV_MAX];
};

static struct gl_request request_of(const struct user_regs_struct *at)
{
    return (struct gl_request){(long)at->orig_rax,
                               {at->rdi, at->rsi, at->rdx, at->r10, at->r8, at->r9}};
}

/* Returns the size of what is left in `rest`, with the message, or 0 if nothing is. */
static size_t rest_of_vector(const struct injector *injector, const struct tracee *tracee,
                             struct rest *rest)
{
    struct gl_request *request = &rest->plan.request;
    uintptr_t *args = request->args;
    bool is_message = gl_syscall_row(request->number)->reach == GL_REACHES_MESSAGE;
    size_t skip = tracee->registers.rax;
    struct msghdr whole = {.msg_iov = (struct iovec *)args[1], .msg_iovlen = (unsigned)args[2]};
    if (is_message && pread(injector->memory, &whole, sizeof whole, (off_t)args[1]) != sizeof whole)
        return 0;
    size_t count = gl_min(whole.msg_iovlen, IOV_MAX);
    /* Descriptors end a receive early, and the kernel has overwritten the size of their buffer. */
    if ((request->number == SYS_recvmsg && whole.msg_control != NULL) ||
        pread(injector->memory, rest->parts, count * sizeof *rest->parts, (off_t)whole.msg_iov) !=
            (ssize_t)(count * sizeof *rest->parts))
        return 0;
    struct iovec *first = rest->parts;
    for (; count > 0 && skip >= first->iov_len; count--)
        skip -= first++->iov_len;
    if (count == 0)
        return 0;
    *first = (struct iovec){(char *)first->iov_base + skip, first->iov_len - skip};
    count =
        gl_min(count, gl_excess(injection_room(injector, tracee), offsetof(struct rest, parts)) /
                          sizeof *first);
    memmove(rest->parts, first, count * sizeof *first);
    size_t size = offsetof(struct rest, parts) + count * sizeof *first;
    uintptr_t at = injection_data_address(tracee, size);
    rest->message = (struct msghdr){.msg_iov = (void *)(at + offsetof(struct rest, parts)),
                                    .msg_iovlen = count};
    args[1] = is_message ? at + offsetof(struct rest, message) : (uintptr_t)rest->message.msg_iov;
    if (!is_message)
        args[2] = count;
    return size;
}

static void read_flags(void *flags, const char *line)
{
    gl_line_field(line, "flags:", 8, flags);
}

static enum channel channel_of_socket(const char *path, bool receives)
{
    char protocol[32] = "";
    getxattr(path, "system.sockprotoname", protocol, sizeof protocol - 1);
    if (strcmp(protocol, "UNIX-STREAM") == 0)
        return LOCAL_SOCKET;
    return !receives || strstr(protocol, "TCP") != NULL ? OTHER_SOCKET : MAY_END_EARLY;
}

/* Unless the call may end early, it would have moved all that it was asked to, but for the stop. */
static enum channel channel_of(pid_t thread, const struct gl_request *request)
{
    const struct gl_syscall *row = gl_syscall_row(request->number);
    int fd = (int)request->args[0];
    uintptr_t flags = row->at != 0 ? request->args[row->at] : 0;
    uint64_t file_flags = O_NONBLOCK;
    struct proc_path path = proc_path(thread, "fd/%d", fd);
    struct stat file;
    if (row->transfer == GL_MOVES_RANDOM)
        return NEVER_WAITS;
    if (row->waiting < GL_RECEIVES || flags & (MSG_DONTWAIT | MSG_PEEK) ||
        request->number == SYS_pwritev2 || request->number == SYS_preadv2)
        return MAY_END_EARLY;
    gl_each_line(proc_path(thread, "fdinfo/%d", fd).text, read_flags, &file_flags);
    if (file_flags & O_NONBLOCK || stat(path.text, &file) != 0)
        return MAY_END_EARLY;
    if (S_ISCHR(file.st_mode) && major(file.st_rdev) == MEMORY_DEVICE_MAJOR)
        return minor(file.st_rdev) <= LAST_ENDLESS_MINOR ? NEVER_WAITS : MAY_END_EARLY;
    if (row->waiting == GL_RECEIVES)
        return flags & MSG_WAITALL ? channel_of_socket(path.text, true) : MAY_END_EARLY;
    if (S_ISSOCK(file.st_mode))
        return channel_of_socket(path.text, false);
    return row->transfer != GL_MOVES_FILE_TO_SOCKET &&
                   (S_ISFIFO(file.st_mode) || S_ISCHR(file.st_mode))
               ? PIPE_OR_DEVICE
               : MAY_END_EARLY;
}

/* A socket raises no SIGPIPE for a call that has sent something. A pipe does. */
static void forgo_sigpipe(const struct tracee *tracee, struct gl_request *request,
                          uintptr_t message)
{
    const uintptr_t *args = request->args;
    struct gl_request quiet = *request;
    if (request->number == SYS_write)
        quiet = (struct gl_request){SYS_sendto, {args[0], args[1], args[2]}};
    else if (request->number == SYS_writev)
        quiet = (struct gl_request){SYS_sendmsg, {args[0], message}};
    size_t flags_at = gl_syscall_row(quiet.number)->at;
    if (flags_at == 0 ||
        (quiet.number != request->number && !injection_filter_allows(tracee, &quiet.number, 1)))
        return;
    quiet.args[flags_at] |= MSG_NOSIGNAL;
    *request = quiet;
}

static void plan_wait(const struct tracee *tracee, enum channel channel, bool receives,
                      struct transfer_plan *plan)
{
    static const long calls[] = {SYS_getsockopt, SYS_ppoll, SYS_fstat, SYS_ioctl /* to receive */};
    struct stat *file = &plan->file_now; /* which stays as it is if the stub's fstat fails */
    if (channel == NEVER_WAITS ||
        stat(proc_path(tracee->id, "fd/%d", (int)plan->request.args[0]).text, file) != 0 ||
        !injection_filter_allows(tracee, calls, GL_COUNT(calls) - !receives))
        return;
    plan->poll = (struct pollfd){(int)plan->request.args[0], receives ? POLLIN : POLLOUT, 0};
    plan->device = file->st_dev;
    plan->inode = file->st_ino;
    plan->timeout_size = sizeof plan->timeout;
    /* A receive on a local socket uses up the error even if it has a count. */
    plan->ending = receives && channel == LOCAL_SOCKET ? 0 : POLLHUP;
}

/* A signal that has a handler would have ended the call all the same. */
static bool runs_handler(const struct tracee *tracee)
{
    struct proc_status status;
    return tracee->signal != 0 && (!proc_read_status(tracee->id, &status) ||
                                   status.caught_signals >> (tracee->signal - 1) & 1);
}

static void continue_transfer(const struct injector *injector, struct tracee *tracee)
{
    static struct rest rest;
    const struct gl_request whole = request_of(&tracee->registers);
    const struct gl_syscall *row = gl_syscall_row(whole.number);
    struct gl_request *next = &rest.plan.request;
    rest.plan = (struct transfer_plan){.request = whole};
    size_t moved = tracee->registers.rax;
    size_t size = sizeof rest.plan;
    size_t left = 0;
    if (row->transfer == GL_MOVES_BUFFER || row->transfer == GL_MOVES_RANDOM) {
        uintptr_t *buffer = &next->args[row->transfer == GL_MOVES_BUFFER];
        buffer[0] += moved;
        left = buffer[1] = gl_excess(buffer[1], moved);
    } else if (row->transfer == GL_MOVES_FILE_TO_SOCKET) {
        left = next->args[3] = gl_excess(next->args[3], moved);
    } else if (row->transfer == GL_MOVES_INDIRECT && row->reach != GL_REACHES_MESSAGES) {
        left = size = rest_of_vector(injector, tracee, &rest);
    }
    enum channel channel = left > 0 ? channel_of(tracee->id, &whole) : MAY_END_EARLY;
    if (channel == MAY_END_EARLY || runs_handler(tracee) ||
        injection_obstacle(injector, tracee) != NULL)
        return;
    if (row->waiting == GL_SENDS && channel >= LOCAL_SOCKET)
        forgo_sigpipe(tracee, next,
                      injection_data_address(tracee, size) + offsetof(struct rest, message));
    plan_wait(tracee, channel, row->waiting == GL_RECEIVES, &rest.plan);
    injection_continue_transfer(injector, tracee, &rest.plan, size);
}

/* Whether rax is a result. It is a number again once the kernel has rewound the call for a restart.
 * `syscall` leaves the address after it in rcx, except with FRED, where only the code tells. */
static bool is_leaving_call(const struct injector *injector, const struct user_regs_struct *at)
{
    enum { SYSCALL = 0x050f };
    uint16_t around[2];
    return thread_is_in_call(at) &&
           (at->rcx == at->rip || (pread(injector->memory, around, sizeof around,
                                         (off_t)(at->rip - sizeof *around)) == sizeof around &&
                                   around[0] == SYSCALL && around[1] != SYSCALL));
}

/* The kernel would go on with restart_syscall, which the program itself may never have needed. */
static bool restart_is_forbidden(const struct tracee *tracee)
{
    static const long restart = SYS_restart_syscall;
    return (long)tracee->registers.rax == RESTART_BY_BLOCK &&
           (long)tracee->registers.orig_rax != restart &&
           !injection_filter_allows(tracee, &restart, 1);
}

void interrupted_call_mend(void *injector, struct tracee *tracee)
{
    struct user_regs_struct *registers = &tracee->registers;
    long result = (long)registers->rax;
    if (tracee->in_group_stop || !is_leaving_call(injector, registers))
        return;
    bool sleeps = gl_syscall_row((long)registers->orig_rax)->waiting != GL_NEVER_SLEEPS;
    if ((sleeps && result == -EINTR) || restart_is_forbidden(tracee)) {
        registers->rax = (uint64_t)RESTART_UNLESS_HANDLED;
        ptrace(PTRACE_SETREGS, tracee->id, 0, registers);
    } else if (sleeps && result > 0) {
        continue_transfer(injector, tracee);
    }
}
