#include "scan/syscalls/syscall_table.h"

#include <sys/socket.h>

/* Arguments count from 0.
 *   A(n)                       argument n points to a result of a fixed size, up to 512 bytes
 *   FILLS(those), NOTHING      the kernel writes only to these results
 *   ARRAY(buffer, count, bytes per item, those)   and to an array, given by two arguments
 *   INDIRECT, BY_CASE          and through a vector or message; and to what outputs.c works out
 *   WAITS(how, argument)       the call sleeps; the argument has its timeout or its flags, or is 0
 *   MOVES, REACHES, MASK, REMAP, KEEPS   values of the enums in syscall_table.h */
#define ROW(name, ...) [SYS_##name] = {__VA_ARGS__}
#define A(index) (1U << (index))
#define FILLS(arguments) .output = GL_WRITES_PLAINLY, .structures = (arguments)
#define NOTHING FILLS(0)
#define ARRAY(start, count, bytes, arguments) \
    FILLS(arguments), .array = (start), .length = (count), .item_bytes = (bytes)
#define INDIRECT(arguments) .output = GL_WRITES_INDIRECTLY, .structures = (arguments)
#define BY_CASE(arguments) .output = GL_WRITES_BY_CASE, .structures = (arguments)
#define REACHES(what) .reach = GL_REACHES_##what
#define WAITS(how, argument) .waiting = GL_##how, .at = (argument)
#define MOVES(what) .transfer = GL_MOVES_##what
#define MASK(use, argument) .mask = GL_MASK_##use, .mask_at = (argument)
#define REMAP(how) .remap = GL_##how
#define KEEPS(what) .keeping = GL_KEEPS_##what
#define LOCKS_PIPE .locks_pipe = true
#define IN_PLACE .in_place = true

/* clang-format off */
const struct gl_syscall gl_syscalls[GL_SYSCALL_ROWS] = {
    /* Transfers */
    ROW(write, NOTHING, WAITS(SENDS, 0), MOVES(BUFFER), KEEPS(WRITE)),
    ROW(writev, NOTHING, REACHES(VECTOR), WAITS(SENDS, 0), MOVES(INDIRECT), KEEPS(WRITEV)),
    ROW(pwrite64, NOTHING, WAITS(REISSUE, 0), MOVES(POSITIONED)),
    ROW(pwritev, NOTHING, REACHES(VECTOR), WAITS(REISSUE, 0), MOVES(INDIRECT)),
    ROW(pwritev2, NOTHING, REACHES(VECTOR), WAITS(SENDS, 0), MOVES(INDIRECT), KEEPS(WRITEV)),
    ROW(sendto, NOTHING, WAITS(SENDS, 3), MOVES(BUFFER), KEEPS(SENDTO)),
    ROW(sendmsg, NOTHING, REACHES(MESSAGE), WAITS(SENDS, 2), MOVES(INDIRECT), KEEPS(SENDMSG)),
    ROW(sendfile, FILLS(A(2)), WAITS(SENDS, 0), MOVES(FILE_TO_SOCKET), LOCKS_PIPE),
    ROW(copy_file_range, FILLS(A(1) | A(3)), WAITS(REISSUE, 0), MOVES(FILE_TO_FILE)),
    ROW(read, ARRAY(1, 2, 1, 0), WAITS(RECEIVES, 0), MOVES(BUFFER)),
    ROW(pread64, ARRAY(1, 2, 1, 0), WAITS(REISSUE, 0), MOVES(POSITIONED)),
    ROW(recvfrom, ARRAY(1, 2, 1, A(4) | A(5)), WAITS(RECEIVES, 3), MOVES(BUFFER)),
    ROW(getrandom, ARRAY(0, 1, 1, 0), WAITS(REISSUE, 0), MOVES(RANDOM)),
    ROW(sendmmsg, ARRAY(1, 2, sizeof(struct mmsghdr), 0), REACHES(MESSAGES), WAITS(SENDS, 3),
        MOVES(INDIRECT), KEEPS(SENDMMSG)),
    ROW(readv, INDIRECT(0), REACHES(VECTOR), WAITS(RECEIVES, 0), MOVES(INDIRECT)),
    ROW(preadv, INDIRECT(0), REACHES(VECTOR), WAITS(REISSUE, 0), MOVES(INDIRECT)),
    ROW(preadv2, INDIRECT(0), REACHES(VECTOR), WAITS(RECEIVES, 0), MOVES(INDIRECT)),
    ROW(recvmsg, INDIRECT(0), REACHES(MESSAGE), WAITS(RECEIVES, 2), MOVES(INDIRECT)),
    ROW(recvmmsg, INDIRECT(A(4)), REACHES(MESSAGES), WAITS(RECEIVES, 3), MOVES(INDIRECT)),
    ROW(io_pgetevents, REACHES(MASK), WAITS(TIMESPEC, 4), MOVES(EVENTS), MASK(WHILE_WAITING, 5)),
    ROW(io_uring_enter, REACHES(RING_WAIT), WAITS(REISSUE, 0), MOVES(SUBMISSIONS),
        MASK(WHILE_WAITING, 4), KEEPS(RING_ENTER)),
    ROW(io_getevents, WAITS(TIMESPEC, 4), MOVES(EVENTS)),

    /* Other calls that sleep */
    ROW(open, NOTHING, WAITS(REISSUE, 0)),
    ROW(openat, NOTHING, WAITS(REISSUE, 0)),
    ROW(openat2, NOTHING, WAITS(REISSUE, 0)),
    ROW(creat, NOTHING, WAITS(REISSUE, 0)),
    ROW(flock, NOTHING, WAITS(REISSUE, 0)),
    ROW(tee, NOTHING, WAITS(REISSUE, 0), KEEPS(TEE), LOCKS_PIPE),
    ROW(connect, NOTHING, WAITS(SENDS, 0), KEEPS(CONNECT)),
    ROW(rt_sigsuspend, NOTHING, WAITS(REISSUE, 0), MASK(WHILE_WAITING, 0)),
    ROW(pause, NOTHING, WAITS(REISSUE, 0)),
    ROW(semop, NOTHING, WAITS(REISSUE, 0)),
    ROW(semtimedop, NOTHING, WAITS(TIMESPEC, 3)),
    ROW(msgsnd, NOTHING, WAITS(REISSUE, 0), KEEPS(MSGSND)),
    ROW(mq_timedsend, NOTHING, WAITS(REISSUE, 0), KEEPS(MQ_SEND)),
    ROW(fcntl, FILLS(A(2)), WAITS(REISSUE, 0)),
    ROW(splice, FILLS(A(1) | A(3)), WAITS(REISSUE, 0), KEEPS(SPLICE), LOCKS_PIPE),
    ROW(accept, FILLS(A(1) | A(2)), WAITS(RECEIVES, 0)),
    ROW(accept4, FILLS(A(1) | A(2)), WAITS(RECEIVES, 0)),
    ROW(nanosleep, FILLS(A(1)), WAITS(RESTART_BLOCK, 0)),
    ROW(clock_nanosleep, FILLS(A(3)), WAITS(RESTART_BLOCK, 0)),
    ROW(wait4, FILLS(A(1) | A(3)), WAITS(REISSUE, 0)),
    ROW(waitid, FILLS(A(2) | A(4)), WAITS(REISSUE, 0)),
    ROW(rt_sigtimedwait, FILLS(A(1)), WAITS(TIMESPEC, 2), MASK(TO_TAKE, 0)),
    ROW(poll, ARRAY(0, 1, 8, 0), WAITS(RESTART_BLOCK, 0)),
    ROW(ppoll, ARRAY(0, 1, 8, A(2)), WAITS(REISSUE, 0), MASK(WHILE_WAITING, 3)),
    ROW(epoll_wait, ARRAY(1, 2, 12, 0), WAITS(MILLISECONDS, 3)),
    ROW(epoll_pwait, ARRAY(1, 2, 12, 0), WAITS(MILLISECONDS, 3), MASK(WHILE_WAITING, 4)),
    ROW(epoll_pwait2, ARRAY(1, 2, 12, 0), WAITS(TIMESPEC, 3), MASK(WHILE_WAITING, 4)),
    ROW(mq_timedreceive, ARRAY(1, 2, 1, A(3)), WAITS(REISSUE, 0)),
    ROW(select, BY_CASE(A(4)), WAITS(REISSUE, 0)),
    ROW(pselect6, BY_CASE(A(4)), REACHES(MASK), WAITS(REISSUE, 0), MASK(WHILE_WAITING, 5)),
    ROW(futex, BY_CASE(0), WAITS(RESTART_BLOCK, 0)),
    ROW(msgrcv, BY_CASE(0), WAITS(REISSUE, 0)),
    ROW(futex_waitv, REACHES(FUTEXES), WAITS(REISSUE, 0)),

    /* Mappings */
    ROW(mlock, NOTHING, REMAP(LOCKS)),
    ROW(mlock2, NOTHING, REMAP(LOCKS)),
    ROW(madvise, BY_CASE(0), REMAP(ADVISES)),
    ROW(mprotect, REMAP(PROTECTS)),
    ROW(pkey_mprotect, REMAP(PROTECTS_WITH_KEY)),
    ROW(mmap, REMAP(MAPS)),
    ROW(mremap, REMAP(MOVES_MAPPING)),
    ROW(munmap, REMAP(UNMAPS)),

    /* Other calls that give the kernel a pointer */
    ROW(epoll_ctl, NOTHING, KEEPS(EPOLL_CTL)),
    ROW(rt_sigqueueinfo, NOTHING, KEEPS(SIGQUEUE)),
    ROW(rt_tgsigqueueinfo, NOTHING, KEEPS(TGSIGQUEUE)),
    ROW(timer_delete, NOTHING, KEEPS(TIMER_DELETE)),
    ROW(mq_notify, NOTHING, KEEPS(MQ_NOTIFY)),
    ROW(set_robust_list, NOTHING, KEEPS(ROBUST_LIST)),
    ROW(pidfd_send_signal, NOTHING, KEEPS(PIDFD_SIGNAL)),
    ROW(timer_create, FILLS(A(2)), KEEPS(TIMER_CREATE)),
    ROW(vmsplice, INDIRECT(0), REACHES(VECTOR), KEEPS(VMSPLICE)),
    ROW(set_tid_address, KEEPS(TID_ADDRESS)),
    ROW(rseq, KEEPS(RSEQ)),
    ROW(io_setup, KEEPS(AIO_SETUP), IN_PLACE),
    ROW(io_submit, KEEPS(AIO_SUBMIT)),
    ROW(io_destroy, KEEPS(AIO_DESTROY)),
    ROW(io_uring_setup, KEEPS(RING_SETUP), IN_PLACE),
    ROW(io_uring_register, KEEPS(RING_REGISTER)),
   

    /* Signal sets */
    ROW(signalfd, NOTHING, MASK(TO_TAKE, 1)), ROW(signalfd4, NOTHING, MASK(TO_TAKE, 1)),
    ROW(rt_sigprocmask, MASK(TO_CHANGE, 1)),

    /* Changes to the process or the thread */
    ROW(setrlimit, NOTHING, IN_PLACE), ROW(prlimit64, FILLS(A(3)), IN_PLACE),
    ROW(rt_sigaction, FILLS(A(2)), IN_PLACE), ROW(prctl, BY_CASE(A(1)), IN_PLACE),
    ROW(fork, IN_PLACE), ROW(vfork, IN_PLACE), ROW(clone, IN_PLACE), ROW(clone3, IN_PLACE),
    ROW(execve, IN_PLACE), ROW(execveat, IN_PLACE), ROW(sigaltstack, IN_PLACE),
    ROW(seccomp, IN_PLACE), ROW(arch_prctl, IN_PLACE), ROW(pkey_alloc, IN_PLACE),
    ROW(shmat, IN_PLACE), ROW(shmdt, IN_PLACE), ROW(remap_file_pages, IN_PLACE),
    ROW(userfaultfd, IN_PLACE),

    /* Queries */
    ROW(stat, FILLS(A(1))), ROW(fstat, FILLS(A(1))), ROW(lstat, FILLS(A(1))),
    ROW(newfstatat, FILLS(A(2))), ROW(statx, FILLS(A(4))), ROW(statfs, FILLS(A(1))),
    ROW(fstatfs, FILLS(A(1))), ROW(pipe, FILLS(A(0))), ROW(pipe2, FILLS(A(0))),
    ROW(socketpair, FILLS(A(3))), ROW(getsockname, FILLS(A(1) | A(2))),
    ROW(getpeername, FILLS(A(1) | A(2))), ROW(clock_gettime, FILLS(A(1))),
    ROW(clock_getres, FILLS(A(1))), ROW(gettimeofday, FILLS(A(0) | A(1))), ROW(time, FILLS(A(0))),
    ROW(times, FILLS(A(0))), ROW(getitimer, FILLS(A(1))), ROW(setitimer, FILLS(A(2))),
    ROW(timer_settime, FILLS(A(3))), ROW(timer_gettime, FILLS(A(1))),
    ROW(timerfd_settime, FILLS(A(3))), ROW(timerfd_gettime, FILLS(A(1))), ROW(uname, FILLS(A(0))),
    ROW(sysinfo, FILLS(A(0))), ROW(getrlimit, FILLS(A(1))), ROW(getrusage, FILLS(A(1))),
    ROW(getresuid, FILLS(A(0) | A(1) | A(2))), ROW(getresgid, FILLS(A(0) | A(1) | A(2))),
    ROW(getcpu, FILLS(A(0) | A(1))), ROW(sched_getparam, FILLS(A(1))),
    ROW(rt_sigpending, FILLS(A(0))), ROW(mq_getsetattr, FILLS(A(2))),
    ROW(capget, FILLS(A(0) | A(1))), ROW(getdents, ARRAY(1, 2, 1, 0)),
    ROW(getdents64, ARRAY(1, 2, 1, 0)), ROW(getcwd, ARRAY(0, 1, 1, 0)),
    ROW(readlink, ARRAY(1, 2, 1, 0)), ROW(readlinkat, ARRAY(2, 3, 1, 0)),
    ROW(getxattr, ARRAY(2, 3, 1, 0)), ROW(lgetxattr, ARRAY(2, 3, 1, 0)),
    ROW(fgetxattr, ARRAY(2, 3, 1, 0)), ROW(listxattr, ARRAY(1, 2, 1, 0)),
    ROW(llistxattr, ARRAY(1, 2, 1, 0)), ROW(flistxattr, ARRAY(1, 2, 1, 0)),
    ROW(getgroups, ARRAY(1, 0, 4, 0)), ROW(sched_getaffinity, ARRAY(2, 1, 1, 0)),
    ROW(ioctl, BY_CASE(A(2))), ROW(getsockopt, BY_CASE(A(4))), ROW(mincore, BY_CASE(0)),
    ROW(exit, BY_CASE(0)),

    /* Calls that write nothing */
    ROW(close, NOTHING), ROW(close_range, NOTHING), ROW(lseek, NOTHING), ROW(access, NOTHING),
    ROW(faccessat, NOTHING), ROW(faccessat2, NOTHING), ROW(dup, NOTHING), ROW(dup2, NOTHING),
    ROW(dup3, NOTHING), ROW(fsync, NOTHING), ROW(fdatasync, NOTHING), ROW(sync, NOTHING),
    ROW(syncfs, NOTHING), ROW(sync_file_range, NOTHING), ROW(truncate, NOTHING),
    ROW(ftruncate, NOTHING), ROW(fallocate, NOTHING), ROW(fadvise64, NOTHING),
    ROW(readahead, NOTHING), ROW(chdir, NOTHING), ROW(fchdir, NOTHING), ROW(chroot, NOTHING),
    ROW(rename, NOTHING), ROW(renameat, NOTHING), ROW(renameat2, NOTHING), ROW(mkdir, NOTHING),
    ROW(mkdirat, NOTHING), ROW(rmdir, NOTHING), ROW(link, NOTHING), ROW(linkat, NOTHING),
    ROW(unlink, NOTHING), ROW(unlinkat, NOTHING), ROW(symlink, NOTHING), ROW(symlinkat, NOTHING),
    ROW(chmod, NOTHING), ROW(fchmod, NOTHING), ROW(fchmodat, NOTHING), ROW(chown, NOTHING),
    ROW(fchown, NOTHING), ROW(lchown, NOTHING), ROW(fchownat, NOTHING), ROW(umask, NOTHING),
    ROW(mknod, NOTHING), ROW(mknodat, NOTHING), ROW(utime, NOTHING), ROW(utimes, NOTHING),
    ROW(utimensat, NOTHING), ROW(setxattr, NOTHING), ROW(lsetxattr, NOTHING),
    ROW(fsetxattr, NOTHING), ROW(msync, NOTHING), ROW(munlock, NOTHING), ROW(membarrier, NOTHING),
    ROW(memfd_create, NOTHING), ROW(setns, NOTHING), ROW(socket, NOTHING), ROW(bind, NOTHING),
    ROW(listen, NOTHING), ROW(shutdown, NOTHING), ROW(setsockopt, NOTHING),
    ROW(epoll_create, NOTHING), ROW(epoll_create1, NOTHING), ROW(eventfd, NOTHING),
    ROW(eventfd2, NOTHING), ROW(timerfd_create, NOTHING), ROW(inotify_init, NOTHING),
    ROW(inotify_init1, NOTHING), ROW(inotify_add_watch, NOTHING), ROW(inotify_rm_watch, NOTHING),
    ROW(getpid, NOTHING), ROW(getppid, NOTHING), ROW(gettid, NOTHING), ROW(getuid, NOTHING),
    ROW(geteuid, NOTHING), ROW(getgid, NOTHING), ROW(getegid, NOTHING), ROW(getpgrp, NOTHING),
    ROW(getpgid, NOTHING), ROW(getsid, NOTHING), ROW(setpgid, NOTHING), ROW(setsid, NOTHING),
    ROW(setuid, NOTHING), ROW(setgid, NOTHING), ROW(setreuid, NOTHING), ROW(setregid, NOTHING),
    ROW(setresuid, NOTHING), ROW(setresgid, NOTHING), ROW(setgroups, NOTHING),
    ROW(getpriority, NOTHING), ROW(setpriority, NOTHING), ROW(sched_yield, NOTHING),
    ROW(sched_setaffinity, NOTHING), ROW(sched_setscheduler, NOTHING),
    ROW(sched_getscheduler, NOTHING), ROW(sched_get_priority_max, NOTHING),
    ROW(sched_get_priority_min, NOTHING), ROW(kill, NOTHING), ROW(tkill, NOTHING),
    ROW(tgkill, NOTHING), ROW(alarm, NOTHING), ROW(timer_getoverrun, NOTHING), ROW(semget, NOTHING),
    ROW(msgget, NOTHING), ROW(shmget, NOTHING), ROW(mq_open, NOTHING), ROW(pidfd_open, NOTHING),
};
/* clang-format on */
