#include "scan/os/filter.h"

#include "scan/os/proc.h"

#include <errno.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/mman.h>

enum { MOST_STEPS = 100000, MOST_BRANCHES = 256 };
enum outcome { ALLOWS, FAILS, HARMS };

/* The arguments of a call are unknown, so a comparison with one goes both ways. */
struct path {
    size_t next;
    uint32_t accumulator;
    bool known;
};

static void load(struct path *path, uint32_t offset, long number)
{
    bool protection = (number == SYS_mmap || number == SYS_mprotect) &&
                      offset / 8 * 8 == offsetof(struct seccomp_data, args[2]);
    path->known = true;
    if (offset == offsetof(struct seccomp_data, nr))
        path->accumulator = (uint32_t)number;
    else if (offset == offsetof(struct seccomp_data, arch))
        path->accumulator = AUDIT_ARCH_X86_64;
    else if (protection)
        path->accumulator = offset % 8 ? 0 : PROT_READ | PROT_WRITE;
    else
        path->known = false;
}

static bool holds(const struct sock_filter *jump, uint32_t value)
{
    switch (BPF_OP(jump->code)) {
    case BPF_JEQ:
        return value == jump->k;
    case BPF_JGT:
        return value > jump->k;
    case BPF_JGE:
        return value >= jump->k;
    default:
        return value & jump->k;
    }
}

static enum outcome outcome_of(const struct sock_filter *result)
{
    uint32_t action = BPF_RVAL(result->code) == BPF_K ? result->k & SECCOMP_RET_ACTION_FULL : 0;
    if (action == SECCOMP_RET_ALLOW || action == SECCOMP_RET_LOG)
        return ALLOWS;
    return action == SECCOMP_RET_ERRNO && result->k & SECCOMP_RET_DATA ? FAILS : HARMS;
}

static enum outcome worst_outcome(const struct sock_fprog *program, long number)
{
    struct path paths[MOST_BRANCHES] = {{0}};
    enum outcome worst = ALLOWS;
    for (size_t count = 1, steps = 0; count; steps++) {
        struct path *path = &paths[count - 1];
        if (path->next >= program->len || steps == MOST_STEPS || count == MOST_BRANCHES)
            return HARMS;
        const struct sock_filter *step = &program->filter[path->next++];
        unsigned class = BPF_CLASS(step->code);
        if (class == BPF_RET) {
            worst = outcome_of(step) > worst ? outcome_of(step) : worst;
            count--;
        } else if (step->code == (BPF_LD | BPF_W | BPF_ABS)) {
            load(path, step->k, number);
        } else if (step->code == (BPF_ALU | BPF_AND | BPF_K)) {
            path->accumulator &= step->k;
        } else if (step->code == (BPF_JMP | BPF_JA)) {
            path->next += step->k;
        } else if (class == BPF_JMP && path->known && BPF_SRC(step->code) == BPF_K) {
            path->next += holds(step, path->accumulator) ? step->jt : step->jf;
        } else if (class == BPF_JMP) {
            paths[count] = *path;
            paths[count++].next += step->jt;
            path->next += step->jf;
        } else if (class != BPF_ST && class != BPF_STX && class != BPF_LDX) {
            path->known = false;
        }
    }
    return worst;
}

/* clang-format off */
static const long essential[] = {
    SYS_futex, SYS_mmap, SYS_mprotect, SYS_madvise, SYS_getpid, SYS_gettid, SYS_tgkill,
    SYS_rt_sigaction, SYS_rt_sigprocmask, SYS_rt_sigreturn, SYS_rt_tgsigqueueinfo, SYS_sigaltstack,
    SYS_restart_syscall, SYS_arch_prctl, SYS_clock_gettime, SYS_exit,
};
static const long dispensable[] = {
    SYS_clone, SYS_openat, SYS_read, SYS_pread64, SYS_write, SYS_close, SYS_close_range,
    SYS_unshare, SYS_ioctl, SYS_prctl, SYS_mincore, SYS_munmap, SYS_process_vm_readv, SYS_kill,
    SYS_getdents64, SYS_fstat, SYS_newfstatat, SYS_fcntl, SYS_getsockopt, SYS_getsockname,
    SYS_getpeername, SYS_readlinkat, SYS_lseek, SYS_poll, SYS_ppoll, SYS_pipe2, SYS_wait4,
    SYS_waitid, SYS_sysinfo, SYS_getrlimit, SYS_sched_getaffinity, SYS_sched_yield, SYS_nanosleep,
    SYS_clock_nanosleep, SYS_geteuid, SYS_get_robust_list, SYS_brk, SYS_sched_setscheduler,
    SYS_statx, SYS_pselect6, SYS_timer_getoverrun, SYS_getrusage, SYS_tee, SYS_recvfrom, SYS_msgctl,
    SYS_mq_getsetattr, SYS_kcmp, SYS_rt_sigpending, SYS_rt_sigtimedwait, SYS_setrlimit, SYS_getppid,
    SYS_ftruncate, SYS_unlinkat, SYS_exit_group, SYS_getgroups, SYS_getresuid,
    SYS_getresgid, SYS_setgroups, SYS_setresuid, SYS_setresgid, SYS_readlink, SYS_stat,
    SYS_memfd_create, SYS_sendfile, SYS_capget, SYS_capset, SYS_pwrite64, SYS_fdatasync,
    SYS_fadvise64, SYS_fstatfs, SYS_mremap, SYS_msync,
};
static const long for_control[] = {
    SYS_socket, SYS_bind, SYS_listen, SYS_accept4, SYS_sendto, SYS_shutdown, SYS_eventfd2,
    SYS_getrandom,
};
/* clang-format on */

static bool none_worse(const struct sock_fprog *program, const long *calls, size_t count,
                       enum outcome bearable)
{
    for (size_t i = 0; i < count; i++)
        if (worst_outcome(program, calls[i]) > bearable)
            return false;
    return true;
}

bool gl_filter_spares_collector(uintptr_t program, bool listens)
{
    struct sock_fprog copy;
    long error = gl_copy_in(&copy, program, sizeof copy);
    /* The instructions are read in place, and their address may be bad as well. */
    for (size_t i = 0; error == 0 && i < copy.len; i += 64) {
        struct sock_filter steps[64];
        error = gl_copy_in(steps, (uintptr_t)copy.filter + i * sizeof *steps,
                           gl_min(copy.len - i, GL_COUNT(steps)) * sizeof *steps);
    }
    if (error < 0 || !copy.filter || !copy.len)
        return error == 0 || error == -EFAULT;
    return none_worse(&copy, essential, GL_COUNT(essential), ALLOWS) &&
           none_worse(&copy, dispensable, GL_COUNT(dispensable), FAILS) &&
           (!listens || none_worse(&copy, for_control, GL_COUNT(for_control), FAILS));
}
