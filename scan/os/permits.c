#include "scan/os/permits.h"

#include "scan/os/cpu.h"
#include "scan/os/filter.h"
#include "scan/os/service.h"
#include "scan/os/signal.h"

#include <limits.h>
#include <sched.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>

enum { CALL_NUMBERS = 512, ALL_OTHERS = -1, PRELIMINARIES = 2 };
enum permit { GRANTED, UNTRIED, DOUBTED /* refused until a trial can be held */, REFUSED };

enum {
    VITAL = 1,    /* a stop needs it to succeed */
    BASIC = 2,    /* it may fail, but the collector retires if a new filter would kill for it */
    PRESUMED = 4, /* the loader, malloc or the trial make it, or it cannot be tried */
    UNUSUAL = 8,  /* profiles in wide use lack it */
    SELDOM = 16,  /* it is tried alone, once it is needed: the kernel logs each kill */
    RARE = UNUSUAL | SELDOM,
};

/* clang-format off */
#define CALL(name, traits) {SYS_##name, traits, #name}
/* Every call of the collector's. A trial needs the PRELIMINARIES itself. */
static const struct call {
    short number, traits;
    char name[20];
} calls[] = {
    CALL(wait4, 0), CALL(prctl, 0),

    CALL(futex, VITAL | PRESUMED), CALL(mmap, VITAL | PRESUMED), CALL(mprotect, VITAL | PRESUMED),
    CALL(madvise, VITAL | PRESUMED), CALL(getpid, VITAL | PRESUMED), CALL(gettid, VITAL | PRESUMED),
    CALL(rt_sigaction, VITAL | PRESUMED), CALL(rt_sigprocmask, VITAL | PRESUMED),
    CALL(rt_sigreturn, VITAL | PRESUMED), CALL(restart_syscall, VITAL | PRESUMED),
    CALL(clock_gettime, VITAL | PRESUMED), CALL(exit, VITAL | PRESUMED),
    CALL(tgkill, VITAL), CALL(rt_tgsigqueueinfo, VITAL), CALL(sigaltstack, VITAL),
    CALL(arch_prctl, VITAL),

    CALL(munmap, BASIC | PRESUMED), CALL(exit_group, BASIC | PRESUMED),
    CALL(openat, BASIC | PRESUMED), CALL(read, BASIC | PRESUMED), CALL(close, BASIC | PRESUMED),
    CALL(pread64, BASIC), CALL(write, BASIC), CALL(mremap, BASIC), CALL(brk, BASIC),
    CALL(clone, PRESUMED), CALL(prlimit64, PRESUMED),

    CALL(waitid, 0), CALL(pwrite64, 0), CALL(lseek, 0), CALL(close_range, 0), CALL(ioctl, 0),
    CALL(fcntl, 0), CALL(fstat, 0), CALL(stat, 0), CALL(statx, 0), CALL(fstatfs, 0),
    CALL(getdents64, 0), CALL(getcwd, 0), CALL(readlink, 0), CALL(readlinkat, 0), CALL(unlinkat, 0),
    CALL(ftruncate, 0), CALL(fdatasync, 0), CALL(fadvise64, 0), CALL(msync, 0), CALL(sysinfo, 0),
    CALL(getrlimit, 0), CALL(getrusage, 0), CALL(getppid, 0), CALL(geteuid, 0), CALL(getgroups, 0),
    CALL(getresuid, 0), CALL(getresgid, 0), CALL(capget, 0), CALL(get_robust_list, 0),
    CALL(kill, 0), CALL(rt_sigqueueinfo, 0),
    CALL(rt_sigpending, 0), CALL(rt_sigtimedwait, 0), CALL(clock_nanosleep, 0),
    CALL(sched_getaffinity, 0), CALL(ppoll, 0), CALL(pselect6, 0), CALL(pipe2, 0), CALL(tee, 0),
    CALL(getsockopt, 0), CALL(getsockname, 0), CALL(getpeername, 0), CALL(recvfrom, 0),
    CALL(msgctl, 0), CALL(mq_getsetattr, 0), CALL(timer_getoverrun, 0), CALL(process_vm_readv, 0),
    CALL(memfd_create, 0), CALL(sendfile, 0), CALL(socket, 0), CALL(bind, 0), CALL(listen, 0),
    CALL(accept4, 0), CALL(sendto, 0), CALL(shutdown, 0), CALL(eventfd2, 0), CALL(getrandom, 0),
    CALL(sched_getscheduler, 0), CALL(userfaultfd, UNUSUAL),

    CALL(mincore, RARE), CALL(kcmp, RARE), CALL(sched_setscheduler, RARE), CALL(setgroups, RARE),
    CALL(setresuid, RARE), CALL(setresgid, RARE), CALL(capset, RARE), CALL(seccomp, RARE),
    CALL(pidfd_open, RARE), CALL(pidfd_getfd, RARE), CALL(execve, RARE),
};
/* clang-format on */

static const struct call *const calls_end = calls + GL_COUNT(calls);

static _Atomic unsigned char permits[CALL_NUMBERS];
static _Atomic int reviewed_in_pid;
static _Atomic bool cannot_stop;

/* A refusal is final, since no filter is ever removed. */
static void revise(const struct call *call, enum permit permit)
{
    unsigned char seen = permits[call->number];
    while (seen != REFUSED && !atomic_compare_exchange_weak(&permits[call->number], &seen, permit))
        continue;
}

/* ---- The trial ---- */

/* Shared with the child. */
struct trial {
    _Alignas(16) char stack[GL_PAGE];
    long subject; /* a call that is seldom needed, or ALL_OTHERS */
    size_t next;  /* among the calls */
    bool begun, vital_denied;
};

/* To the other calls, arguments of -1 are invalid or ask for no change. */
static long make_idle_call(long number)
{
    switch (number) {
    case SYS_prctl:
        gl_sys_raw(number, PR_SET_DUMPABLE, 0);
        return gl_sys_raw(number, PR_SET_SYSCALL_USER_DISPATCH, PR_SYS_DISPATCH_OFF);
    case SYS_kill:
        return gl_sys_raw(number, INT_MAX, 0);
    case SYS_socket:
        return gl_sys_raw(number, AF_UNIX, -1);
    default:
        return gl_sys_raw(number, -1, -1, -1, -1, -1, -1);
    }
}

static bool is_tried_with(const struct call *call, long subject)
{
    if (call->traits & PRESUMED)
        return false;
    return call < calls + PRELIMINARIES ||
           (subject == ALL_OTHERS ? !(call->traits & SELDOM) : call->number == subject);
}

static void stand_trial(void *argument)
{
    volatile struct trial *trial = argument;
    /* Until prctl has proved safe. This limit rules out a core to a pipe as well. */
    if (permits[SYS_prlimit64] != REFUSED)
        gl_sys_raw(SYS_prlimit64, 0, RLIMIT_CORE, (&(struct rlimit){1, 1}));
    trial->begun = true;
    if (trial->next >= PRELIMINARIES && permits[SYS_prctl] != REFUSED)
        make_idle_call(SYS_prctl);
    for (; trial->next < GL_COUNT(calls); trial->next++) {
        const struct call *call = &calls[trial->next];
        if (!is_tried_with(call, trial->subject) || permits[call->number] == REFUSED)
            continue;
        long result = make_idle_call(call->number);
        if (call->traits & VITAL && (result == -EPERM || result == -ENOSYS))
            trial->vital_denied = true;
    }
}

static void do_nothing(void *unused)
{
    (void)unused;
}

/* After unshare, the next child is the init of the new pid namespace, and ends that by exiting.
 * The kernel refuses a thread there before it gets to reject this one's control block. */
static bool child_would_be_init(struct trial *trial)
{
    return gl_cpu_clone(GL_THREAD_FLAGS | CLONE_VFORK, trial->stack + sizeof trial->stack, NULL,
                        (void *)UINTPTR_MAX, do_nothing, NULL) == -EINVAL;
}

/* The child has no exit signal, so that wait passes it over, and no copies of the descriptors. It
 * cannot share the memory: before Linux 5.16 its death would take the program along. */
static bool run_child(struct trial *trial)
{
    trial->begun = false;
    long child = gl_cpu_clone(CLONE_FILES | CLONE_VFORK | CLONE_UNTRACED,
                              trial->stack + sizeof trial->stack, NULL, NULL, stand_trial, trial);
    if (child > 0 && !trial->begun && permits[SYS_prlimit64] != REFUSED) {
        permits[SYS_prlimit64] = REFUSED;
        trial->begun = true;
    } else if (trial->begun && trial->next < GL_COUNT(calls)) {
        const struct call *fatal = &calls[trial->next++];
        trial->vital_denied |= fatal->traits & VITAL;
        permits[fatal->number] = REFUSED;
    }
    if (child > 0 && permits[SYS_wait4] != REFUSED)
        gl_sys_raw(SYS_wait4, child, NULL, __WCLONE);
    return trial->begun;
}

static bool hold_trial(long subject)
{
    long memory = gl_sys_raw(SYS_mmap, NULL, sizeof(struct trial), PROT_READ | PROT_WRITE,
                             MAP_SHARED | MAP_ANONYMOUS, -1);
    if (memory < 0)
        return false;
    struct trial *trial = (struct trial *)memory;
    trial->subject = subject;
    bool held = permits[SYS_clone] != REFUSED && !child_would_be_init(trial);
    while (held && trial->next < GL_COUNT(calls))
        held = run_child(trial);
    if (trial->vital_denied)
        cannot_stop = true;
    gl_sys_raw(SYS_munmap, memory, sizeof *trial);
    return held;
}

static void try_calls(long subject)
{
    uint64_t mask = gl_signal_mask(SIG_SETMASK, GL_ALL_SIGNALS);
    bool held = hold_trial(subject);
    for (const struct call *call = calls; call < calls_end; call++)
        if (is_tried_with(call, subject))
            revise(call, held || !(call->traits & UNUSUAL) ? GRANTED : DOUBTED);
    gl_signal_mask(SIG_SETMASK, mask);
}

void gl_permits_try(void)
{
    for (const struct call *call = calls; call < calls_end; call++)
        if (call->traits & SELDOM)
            revise(call, UNTRIED);
    try_calls(ALL_OTHERS);
}

static long subject_for(long number)
{
    for (const struct call *call = calls; call < calls_end; call++)
        if (call->number == number && call->traits & SELDOM)
            return number;
    return ALL_OTHERS;
}

/* ---- Asking ---- */

bool gl_permits_call(long number)
{
    if ((unsigned long)number >= CALL_NUMBERS)
        return true;
    if (GL_UNLIKELY(permits[number] == UNTRIED))
        try_calls(subject_for(number));
    return permits[number] == GRANTED;
}

const char *gl_permits_objection(void)
{
    return gl_permits_call(SYS_tgkill) && !cannot_stop
               ? NULL
               : "a seccomp filter forbids the calls that stop a thread";
}

const char *gl_permits_refused(size_t index)
{
    for (const struct call *call = calls; call < calls_end; call++)
        if (!gl_permits_call(call->number) && index-- == 0)
            return call->name;
    return NULL;
}

/* ---- Learning of filters ---- */

/* From /proc, since the filter may kill for prctl. */
static bool is_filtered(void)
{
    static const char key[] = "\nSeccomp:\t";
    char status[GL_PAGE];
    const char *line =
        gl_read_file("/proc/self/status", status, sizeof status) > 0 ? strstr(status, key) : NULL;
    return line ? line[strlen(key)] != '0' : gl_sys(SYS_prctl, PR_GET_SECCOMP) > 0;
}

void gl_permits_init(void)
{
    if (!is_filtered())
        return;
    for (const struct call *call = calls; call < calls_end; call++)
        if (!(call->traits & PRESUMED))
            revise(call, UNTRIED);
}

void gl_permits_review(void)
{
    int pid = (int)gl_sys(SYS_getpid);
    if (reviewed_in_pid == pid ||
        (permits[SYS_prctl] == GRANTED && gl_sys(SYS_prctl, PR_GET_SECCOMP) == 0))
        return;
    gl_permits_try();
    reviewed_in_pid = pid;
}

void gl_permits_end_trials(void)
{
    for (const struct call *call = calls; call < calls_end; call++)
        if (permits[call->number] == UNTRIED)
            revise(call, call->traits & UNUSUAL ? DOUBTED : GRANTED);
}

bool gl_permits_admit_filter(uintptr_t program)
{
    if (!gl_filter_is_readable(program))
        return true; /* the kernel refuses it */
    const struct sock_fprog *filter = (const struct sock_fprog *)program;
    gl_permits_review();
    reviewed_in_pid = (int)gl_sys(SYS_getpid);
    for (const struct call *call = calls; call < calls_end; call++) {
        enum gl_outcome bearable = call->traits & VITAL ? GL_FILTER_ALLOWS : GL_FILTER_FAILS;
        if (call->traits & (VITAL | BASIC) && gl_filter_outcome(filter, call->number) > bearable)
            return false;
    }
    for (const struct call *call = calls; call < calls_end; call++)
        if (gl_filter_outcome(filter, call->number) == GL_FILTER_HARMS)
            permits[call->number] = REFUSED;
    return true;
}
