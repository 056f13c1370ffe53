#include "scan/os/privileges.h"

#include "scan/os/own.h"
#include "scan/os/proc.h"
#include "scan/os/proxy.h"
#include "scan/os/service.h"
#include "scan/os/signal.h"

#include <limits.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/types.h>

struct capabilities {
    struct __user_cap_data_struct words[_LINUX_CAPABILITY_U32S_3];
};

/* What the service threads are to follow. */
static struct {
    struct gl_lock lock;
    long number, args[5];
    uid_t uids[3];
    gid_t gids[3], *groups;
    long group_count;
    struct capabilities capabilities;
} model;

/* A handler may make such a call too. The signals that the collector needs stay as they are. */
static uint64_t lock_model(void)
{
    uint64_t held = ~(GL_SYNCHRONOUS_SIGNALS | GL_SIGNAL_BIT(GL_STOP_SIGNAL));
    held &= ~gl_signal_mask(SIG_BLOCK, held);
    gl_lock(&model.lock, GL_RANK_PRIVILEGES);
    return held;
}

static void unlock_model(uint64_t held)
{
    gl_unlock(&model.lock);
    gl_signal_mask(SIG_UNBLOCK, held);
}

static bool read_capabilities(int tid, struct capabilities *found)
{
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, tid};
    return gl_sys(SYS_capget, &header, found) == 0;
}

/* As many of `wanted` as the thread may have; with NULL, all that it may have take effect. */
static bool take_capabilities(const struct capabilities *wanted)
{
    struct capabilities own = {0};
    if (!read_capabilities(0, &own))
        return false;
    struct capabilities next = wanted ? *wanted : own;
    for (size_t i = 0; i < GL_COUNT(next.words); i++) {
        next.words[i].permitted &= own.words[i].permitted;
        next.words[i].effective =
            next.words[i].permitted & (wanted ? next.words[i].effective : UINT32_MAX);
        next.words[i].inheritable &= own.words[i].inheritable;
    }
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    return !memcmp(&next, &own, sizeof own) || gl_sys(SYS_capset, &header, &next) == 0;
}

static bool take_ids(void)
{
    const struct __user_cap_data_struct *kept = model.capabilities.words;
    /* Regaining root, or the capabilities that outlived it, is what permits the rest. */
    gl_sys(SYS_setresuid, -1, 0, -1);
    take_capabilities(NULL);
    gl_sys(SYS_prctl, PR_SET_KEEPCAPS, kept[0].permitted || kept[1].permitted);
    /* Unlike the other two, this call needs a privilege even to change nothing. */
    bool took = gl_sys(SYS_setgroups, model.group_count, model.groups) == 0 ||
                model.number != SYS_setgroups;
    took &= gl_sys(SYS_setresgid, model.gids[0], model.gids[1], model.gids[2]) == 0;
    took &= gl_sys(SYS_setresuid, model.uids[0], model.uids[1], model.uids[2]) == 0;
    return took;
}

static bool take_credentials(void)
{
    bool took = model.number == SYS_capset || take_ids();
    return take_capabilities(&model.capabilities) && took;
}

static bool read_ids(void)
{
    if (!model.groups)
        model.groups = gl_own_alloc(NGROUPS_MAX * sizeof *model.groups);
    model.group_count = gl_sys(SYS_getgroups, NGROUPS_MAX, model.groups);
    return gl_sys(SYS_getresuid, &model.uids[0], &model.uids[1], &model.uids[2]) == 0 &&
           gl_sys(SYS_getresgid, &model.gids[0], &model.gids[1], &model.gids[2]) == 0;
}

static bool read_model_capabilities(int leader)
{
    struct capabilities kept = {0};
    if (!read_capabilities(0, &model.capabilities))
        return false;
    if (model.number == SYS_capset && leader && read_capabilities(leader, &kept))
        for (size_t i = 0; i < GL_COUNT(kept.words); i++)
            model.capabilities.words[i].permitted |= kept.words[i].permitted;
    return true;
}

bool gl_privileges_copy(long number, int leader)
{
    uint64_t held = lock_model();
    model.number = number;
    bool known = read_model_capabilities(leader); /* a filter may deny capget */
    if (!known)
        model.capabilities = (struct capabilities){0};
    bool copied = (number == SYS_capset ? known : read_ids()) &&
                  gl_services_each(known ? take_credentials : take_ids);
    unlock_model(held);
    return copied;
}

static int borrow_descriptor(long fd)
{
    int process = (int)gl_sys(SYS_pidfd_open, gl_sys(SYS_getpid), 0);
    int copy = (int)gl_sys(SYS_pidfd_getfd, process, fd, 0);
    gl_close(&process);
    return copy;
}

static bool make_call(void)
{
    const long *args = model.args;
    bool borrows =
        (model.number == SYS_setns || model.number == SYS_landlock_restrict_self) && !gl_on_proxy();
    int fd = borrows ? borrow_descriptor(args[0]) : -1;
    long result = gl_sys(model.number, borrows ? fd : args[0], args[1], args[2], args[3], args[4]);
    gl_close(&fd);
    return result == 0;
}

bool gl_privileges_repeat(long number, const long args[static 5])
{
    uint64_t held = lock_model();
    model.number = number;
    memcpy(model.args, args, sizeof model.args);
    bool repeated = gl_services_each(make_call);
    unlock_model(held);
    return repeated;
}

static bool sees_one_program_thread(void)
{
    return gl_on_proxy() || gl_proc_thread_count() == gl_service_count() + 1;
}

bool gl_privileges_share_filters(void)
{
    struct sock_fprog allow = {1, &(struct sock_filter)BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW)};
    uint64_t held = lock_model();
    bool shared =
        gl_services_each(sees_one_program_thread) &&
        gl_sys(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC, &allow) == 0;
    unlock_model(held);
    return shared;
}

bool gl_is_undumpable(void)
{
    long dumpable = gl_sys(SYS_prctl, PR_GET_DUMPABLE);
    return dumpable >= 0 && dumpable != 1;
}

void gl_privileges_after_fork(void)
{
    model.lock = (struct gl_lock){0};
}
