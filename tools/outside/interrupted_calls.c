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

/* A message and its vector, as they will lie on the thread's stack. */
struct rest {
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
                             struct gl_request *request, struct rest *rest)
{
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
        gl_min(count, gl_excess(injection_room(injector, tracee), sizeof whole) / sizeof *first);
    memmove(rest->parts, first, count * sizeof *first);
    size_t size = offsetof(struct rest, parts) + count * sizeof *first;
    uintptr_t at = injection_data_address(tracee, size);
    rest->message = (struct msghdr){.msg_iov = (void *)(at + offsetof(struct rest, parts)),
                                    .msg_iovlen = count};
    args[1] = is_message ? at : (uintptr_t)rest->message.msg_iov;
    if (!is_message)
        args[2] = count;
    return size;
}

static void read_flags(void *flags, const char *line)
{
    gl_line_field(line, "flags:", 8, flags);
}

static bool is_stream_socket(const char *path)
{
    char protocol[32] = "";
    getxattr(path, "system.sockprotoname", protocol, sizeof protocol - 1);
    return strstr(protocol, "TCP") != NULL || strcmp(protocol, "UNIX-STREAM") == 0;
}

/* Whether the call would have moved all that it was asked to, but for the stop. */
static bool promises_all(pid_t thread, const struct gl_request *request)
{
    const struct gl_syscall *row = gl_syscall_row(request->number);
    int fd = (int)request->args[0];
    uintptr_t flags = row->at != 0 ? request->args[row->at] : 0;
    uint64_t file_flags = O_NONBLOCK;
    struct proc_path path = proc_path(thread, "fd/%d", fd);
    struct stat file;
    if (row->transfer == GL_MOVES_RANDOM)
        return true;
    if (row->waiting < GL_RECEIVES || flags & (MSG_DONTWAIT | MSG_PEEK) ||
        request->number == SYS_pwritev2 || request->number == SYS_preadv2)
        return false;
    gl_each_line(proc_path(thread, "fdinfo/%d", fd).text, read_flags, &file_flags);
    if (file_flags & O_NONBLOCK || stat(path.text, &file) != 0)
        return false;
    if (S_ISCHR(file.st_mode) && major(file.st_rdev) == MEMORY_DEVICE_MAJOR)
        return minor(file.st_rdev) <= LAST_ENDLESS_MINOR;
    if (row->waiting == GL_RECEIVES)
        return flags & MSG_WAITALL && is_stream_socket(path.text);
    return S_ISSOCK(file.st_mode) || (row->transfer != GL_MOVES_FILE_TO_SOCKET &&
                                      (S_ISFIFO(file.st_mode) || S_ISCHR(file.st_mode)));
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
    struct gl_request next = whole;
    size_t moved = tracee->registers.rax;
    size_t size = 0;
    size_t left = 0;
    if (row->transfer == GL_MOVES_BUFFER || row->transfer == GL_MOVES_RANDOM) {
        uintptr_t *buffer = &next.args[row->transfer == GL_MOVES_BUFFER];
        buffer[0] += moved;
        left = buffer[1] = gl_excess(buffer[1], moved);
    } else if (row->transfer == GL_MOVES_FILE_TO_SOCKET) {
        left = next.args[3] = gl_excess(next.args[3], moved);
    } else if (row->transfer == GL_MOVES_INDIRECT && row->reach != GL_REACHES_MESSAGES) {
        left = size = rest_of_vector(injector, tracee, &next, &rest);
    }
    if (left > 0 && promises_all(tracee->id, &whole) && !runs_handler(tracee) &&
        injection_obstacle(injector, tracee) == NULL)
        injection_continue_transfer(injector, tracee, &next, &rest, size);
}

void interrupted_call_mend(void *injector, struct tracee *tracee)
{
    struct user_regs_struct *registers = &tracee->registers;
    long result = (long)registers->rax;
    if (!thread_is_in_call(registers) || tracee->in_group_stop ||
        gl_syscall_row((long)registers->orig_rax)->waiting == GL_NEVER_SLEEPS)
        return;
    if (result == -EINTR) {
        registers->rax = (uint64_t)RESTART_UNLESS_HANDLED;
        ptrace(PTRACE_SETREGS, tracee->id, 0, registers);
    } else if (result > 0) {
        continue_transfer(injector, tracee);
    }
}
