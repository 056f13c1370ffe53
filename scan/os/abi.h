/* abi.h - the kernel's numbers and constants that the headers of Linux 4.18 and glibc 2.28 lack.
 * Whether the running kernel has a feature is always found out by asking it. */
#ifndef GL_ABI_H
#define GL_ABI_H

#include <sys/syscall.h>

/* So that these may repeat what newer headers define, before or after them. */
#pragma GCC system_header

#define SYS_io_pgetevents 333
#define SYS_rseq 334
#define SYS_pidfd_send_signal 424
#define SYS_io_uring_setup 425
#define SYS_io_uring_enter 426
#define SYS_io_uring_register 427
#define SYS_pidfd_open 434
#define SYS_clone3 435
#define SYS_close_range 436
#define SYS_openat2 437
#define SYS_pidfd_getfd 438
#define SYS_faccessat2 439
#define SYS_process_madvise 440
#define SYS_epoll_pwait2 441
#define SYS_landlock_restrict_self 446
#define SYS_futex_waitv 449

#define CLOSE_RANGE_UNSHARE (1U << 1)
#define MADV_COLD 20
#define MADV_PAGEOUT 21
#define MADV_POPULATE_READ 22
#define MADV_POPULATE_WRITE 23
#define MREMAP_DONTUNMAP 4
#define PR_SET_SYSCALL_USER_DISPATCH 59
#define PR_SYS_DISPATCH_OFF 0
#define PR_SYS_DISPATCH_ON 1
#define SECCOMP_RET_USER_NOTIF 0x7fc00000U
#define SYSCALL_DISPATCH_FILTER_ALLOW 0
#define SYSCALL_DISPATCH_FILTER_BLOCK 1
#define TCP_ZEROCOPY_RECEIVE 35

#endif
