/* uring_abi.h - as much of io_uring's interface as gleaner reads. It takes the place of
 * <linux/io_uring.h>, which old systems lack or have in part. */
#ifndef GL_URING_ABI_H
#define GL_URING_ABI_H

#include <stdint.h>

struct io_uring_params {
    uint32_t sq_entries, cq_entries, flags, sq_thread_cpu, sq_thread_idle, features, unread[4];
    struct {
        uint32_t head, tail, ring_mask, ring_entries, flags, dropped, array, unread[3];
    } sq_off;
    struct {
        uint32_t head, tail, ring_mask, ring_entries, overflow, cqes, flags, unread[3];
    } cq_off;
};

struct io_uring_sqe {
    uint8_t opcode, flags;
    uint16_t ioprio;
    int32_t fd;
    uint64_t off, addr;
    uint32_t len, op_flags;
    uint64_t user_data, unread[3];
};

struct io_uring_cqe {
    uint64_t user_data;
    int32_t res;
    uint32_t flags;
};

_Static_assert(sizeof(struct io_uring_params) == 120 && sizeof(struct io_uring_sqe) == 64,
               "the kernel's layout");

enum {
    IORING_OP_READV = 1,
    IORING_OP_WRITEV = 2,
    IORING_OP_READ_FIXED = 4,
    IORING_OP_WRITE_FIXED = 5,
    IORING_OP_POLL_REMOVE = 7,
    IORING_OP_SENDMSG = 9,
    IORING_OP_RECVMSG = 10,
    IORING_OP_READ = 22,
    IORING_OP_WRITE = 23,
    IORING_OP_SEND = 26,
    IORING_OP_RECV = 27,
    IORING_OP_SPLICE = 30,
    IORING_OP_PROVIDE_BUFFERS = 31,
    IORING_OP_TEE = 33,
};

enum { IORING_REGISTER_BUFFERS = 0, IORING_UNREGISTER_BUFFERS = 1 };
enum { IORING_OFF_SQ_RING = 0, IORING_OFF_CQ_RING = 0x8000000, IORING_OFF_SQES = 0x10000000 };

#define IORING_SETUP_SQPOLL (1U << 1)
#define IORING_FEAT_SINGLE_MMAP (1U << 0)
#define IORING_ENTER_GETEVENTS (1U << 0)
#define IORING_ENTER_EXT_ARG (1U << 3)
#define IOSQE_FIXED_FILE (1U << 0)

#endif
