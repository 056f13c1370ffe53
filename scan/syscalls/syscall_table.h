/* syscall_table.h - all that gleaner knows about each system call, in one row.
 *
 * A call without a row never sleeps for long, changes no mapping, leaves the kernel no pointer, and
 * may write anywhere. Everything here is async-signal-safe. */
#ifndef GL_SYSCALL_TABLE_H
#define GL_SYSCALL_TABLE_H

#include "scan/os/context.h"

/* A system call as the kernel gets it. */
struct gl_request {
    long number;
    uintptr_t args[GL_SYSCALL_ARGUMENTS];
};

/* Where the kernel writes, beside the row's `structures`. */
enum gl_output {
    GL_WRITES_ANYWHERE,
    GL_WRITES_PLAINLY,    /* to the row's array, if it has one */
    GL_WRITES_INDIRECTLY, /* to the buffers that the row's `reach` leads to */
    GL_WRITES_BY_CASE,    /* outputs.c goes by the arguments */
};

/* The pointers that the kernel finds in memory, rather than in a register. */
enum gl_reach {
    GL_REACHES_ARGUMENTS,
    GL_REACHES_VECTOR,    /* (fd, iovecs, count) */
    GL_REACHES_MESSAGE,   /* (fd, msghdr) */
    GL_REACHES_MESSAGES,  /* (fd, mmsghdrs, count) */
    GL_REACHES_MASK,      /* through a pair of pointer and size */
    GL_REACHES_FUTEXES,   /* (waiters, count) */
    GL_REACHES_RING_WAIT, /* io_uring's mask and timeout; scan/held knows its requests */
};

/* How a call goes on after a stop has interrupted it. */
enum gl_waiting {
    GL_NEVER_SLEEPS,
    GL_REISSUE,       /* no timeout, an absolute one, or one that the kernel counts down in place */
    GL_RESTART_BLOCK, /* the kernel keeps the deadline for restart_syscall, until sigreturn */
    GL_MILLISECONDS,  /* a relative timeout in argument `at` */
    GL_TIMESPEC,      /* the same, as a pointer */
    GL_RECEIVES, /* on a socket, subject to its timeout; the flags are in `at`, unless that is 0 */
    GL_SENDS,
};

/* What is left to do if a signal ends the call early with a count. */
enum gl_transfer {
    GL_MOVES_WHOLE,
    GL_MOVES_BUFFER,     /* (fd, buffer, length) */
    GL_MOVES_POSITIONED, /* (fd, buffer, length, offset) */
    GL_MOVES_INDIRECT,   /* what the row's `reach` leads to */
    GL_MOVES_RANDOM,     /* (buffer, length) */
    GL_MOVES_FILE_TO_SOCKET,
    GL_MOVES_FILE_TO_FILE,
    GL_MOVES_EVENTS,      /* (context, least, most, events, timeout) */
    GL_MOVES_SUBMISSIONS, /* (ring, count, completions to wait for, flags, mask or timeout) */
};

/* What the set of signals in argument `mask_at` is for. */
enum gl_mask {
    GL_NO_MASK,
    GL_MASK_WHILE_WAITING,
    GL_MASK_TO_TAKE,
    GL_MASK_TO_CHANGE, /* as the first argument says */
};

enum gl_remap {
    GL_KEEPS_MAPPINGS,
    GL_PROTECTS, /* these take (start, length) */
    GL_PROTECTS_WITH_KEY,
    GL_MAPS,
    GL_MOVES_MAPPING,
    GL_UNMAPS,
    GL_ADVISES,
    GL_LOCKS,
};

/* The observers in preload/held/ of a call that gives the kernel a pointer to keep. */
enum gl_keeping {
    GL_KEEPS_NOTHING,
    GL_KEEPS_WRITE,
    GL_KEEPS_WRITEV,
    GL_KEEPS_VMSPLICE,
    GL_KEEPS_SPLICE,
    GL_KEEPS_TEE,
    GL_KEEPS_SENDTO,
    GL_KEEPS_SENDMSG,
    GL_KEEPS_SENDMMSG,
    GL_KEEPS_CONNECT,
    GL_KEEPS_MQ_SEND,
    GL_KEEPS_MSGSND,
    GL_KEEPS_EPOLL_CTL,
    GL_KEEPS_TIMER_CREATE,
    GL_KEEPS_TIMER_DELETE,
    GL_KEEPS_SIGQUEUE,
    GL_KEEPS_TGSIGQUEUE,
    GL_KEEPS_PIDFD_SIGNAL,
    GL_KEEPS_MQ_NOTIFY,
    GL_KEEPS_ROBUST_LIST,
    GL_KEEPS_TID_ADDRESS,
    GL_KEEPS_RSEQ,
    GL_KEEPS_AIO_SETUP,
    GL_KEEPS_AIO_SUBMIT,
    GL_KEEPS_AIO_DESTROY,
    GL_KEEPS_RING_SETUP,
    GL_KEEPS_RING_ENTER,
    GL_KEEPS_RING_REGISTER,
    GL_KEEPINGS
};

struct gl_syscall {
    uint8_t output;        /* these hold the enums above */
    uint8_t structures;    /* a bit for each argument that points to a fixed-size result */
    uint8_t array, length; /* the arguments that give an array of results and its length */
    uint8_t item_bytes;    /* 0 if there is no array */
    uint8_t reach;
    uint8_t waiting, at;
    uint8_t transfer;
    uint8_t mask, mask_at;
    uint8_t remap;
    uint8_t keeping;
    bool locks_pipe; /* it may sleep with the lock of a pipe that a pause has to read */
    bool in_place;   /* it cannot be made from the trampoline, or under the mprotect barrier */
};

enum { GL_SYSCALL_ROWS = 512 }; /* beyond the highest number that has a row */
extern const struct gl_syscall gl_syscalls[GL_SYSCALL_ROWS];

/* Any number is valid input. */
GL_INLINE const struct gl_syscall *gl_syscall_row(long number)
{
    static const struct gl_syscall unknown;
    return (size_t)number < GL_SYSCALL_ROWS ? &gl_syscalls[number] : &unknown;
}

/* The row, less what these arguments rule out. */
struct gl_syscall gl_syscall_of(const struct gl_request *request);

/* Whether the call can block for long, and changes no mapping meanwhile. */
bool gl_call_sleeps(const struct gl_request *request);

/* The mask that the call waits under, if it brings its own. */
bool gl_call_mask(const struct gl_request *request, uint64_t *mask);

/* For a call that reaches a vector or messages: visits the headers and every buffer. A vector
 * itself, which the kernel only reads, is an empty range. Returns false if one cannot be read. */
bool gl_call_each_buffer(const struct gl_request *request, gl_range_visitor *visit, void *context);

/* Finds what the kernel may write to during a call. Returns the number of ranges. */
enum { GL_MOST_OUTPUTS = 32 };
size_t gl_call_outputs(const struct gl_request *request, struct gl_range ranges[GL_MOST_OUTPUTS]);

/* For a call that sleeps: whether `matters` holds for an address that the kernel may use, or these
 * cannot be read. Each buffer is named by its start. */
typedef bool gl_address_test(const void *context, uintptr_t address);
bool gl_call_reaches(const struct gl_request *request, gl_address_test *matters,
                     const void *context);

#endif
