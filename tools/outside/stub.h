/* stub.h - what stub_x86_64.S and the C code have to agree on. */
#ifndef TOOLS_OUTSIDE_STUB_H
#define TOOLS_OUTSIDE_STUB_H

#define PLAN_REQUEST 0
#define PLAN_POLL 56
#define PLAN_TIMEOUT 64
#define PLAN_ENDING 80
#define PLAN_UNREAD 84
#define PLAN_DEVICE 96
#define PLAN_INODE 104
#define PLAN_FILE_NOW 112

#ifndef __ASSEMBLER__
#include "scan/syscalls/syscall_table.h"

#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/time.h>

/* The rest of a transfer, and what it waits for. */
struct transfer_plan {
    struct gl_request request;
    struct pollfd poll;
    struct timeval timeout; /* the stub fills in this, `unread` and `file_now` */
    int ending;             /* the events at which the count so far is the result */
    int unread;
    socklen_t timeout_size;
    uint64_t device, inode; /* of the file at the stop */
    struct stat file_now;
};

_Static_assert(offsetof(struct transfer_plan, request) == PLAN_REQUEST &&
                   offsetof(struct transfer_plan, poll) == PLAN_POLL &&
                   offsetof(struct transfer_plan, timeout) == PLAN_TIMEOUT &&
                   offsetof(struct transfer_plan, ending) == PLAN_ENDING &&
                   offsetof(struct transfer_plan, unread) == PLAN_UNREAD &&
                   offsetof(struct transfer_plan, device) == PLAN_DEVICE &&
                   offsetof(struct transfer_plan, inode) == PLAN_INODE &&
                   offsetof(struct transfer_plan, file_now) == PLAN_FILE_NOW &&
                   offsetof(struct stat, st_dev) == 0 && offsetof(struct stat, st_ino) == 8,
               "the stub goes by these offsets");

extern const char stub_start[], stub_await_transfer[], stub_transfer[], stub_clone[], stub_call[],
    stub_end[];
#endif

#endif
