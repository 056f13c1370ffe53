// Each child builds a sandbox in its own way before it starts work. Most leave /proc out of reach
// halfway. No thread may be left outside.
#include "sandbox.h"
#include <linux/landlock.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/resource.h>
#include <sys/stat.h>

int pivot_root(const char *root, const char *old_root);

static void need(bool permitted)
{
    if (!permitted)
        _exit(77);
}

static void jail_then_filters(void)
{
    enter_jail();
    need(setgid(NOBODY) == 0 && setuid(NOBODY) == 0);
    filter_call(SYS_ptrace, SECCOMP_RET_ERRNO | EPERM);
    churn(32 * MIB);
    filter_call(SYS_mount, SECCOMP_RET_ERRNO | EPERM);
}

static void filter_all_threads(void)
{
    struct sock_fprog program = {1, &(struct sock_filter)BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW)};
    CHECK(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC, &program) == 0);
}

static void jail_then_filter_on_all_threads(void)
{
    enter_jail();
    need(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    filter_all_threads();
}

static void jail_then_no_network(void)
{
    churn(32 * MIB);
    enter_jail();
    need(unshare(CLONE_NEWNET) == 0);
}

static void new_root(void)
{
    need(unshare(CLONE_NEWNS) == 0 && mount("", "/", "", MS_REC | MS_PRIVATE, NULL) == 0 &&
         mkdir("root", 0700) == 0 && mount("", "root", "tmpfs", 0, NULL) == 0 &&
         chdir("root") == 0 && pivot_root(".", ".") == 0 && umount2(".", MNT_DETACH) == 0);
}

static void landlock(void)
{
    uint64_t denied = LANDLOCK_ACCESS_FS_READ_FILE;
    long rules = syscall(SYS_landlock_create_ruleset, &denied, sizeof denied, 0);
    need(rules >= 0 && prctl(PR_GET_SECCOMP) == 0 && prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    CHECK(syscall(SYS_landlock_restrict_self, rules, 0) == 0);
}

static void no_descriptors(void)
{
    CHECK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, 0}) == 0);
}

static void work_inside(void (*sandbox)(void))
{
    DIR *tasks = opendir("/proc/self/task");
    sandbox();
    churn_with_locals(FORK_LEAK_BYTES);
    check_threads_are_alike(tasks);
    _exit(0);
}

int main(void)
{
    void (*const sandboxes[])(void) = {jail_then_filters,
                                       jail_then_filter_on_all_threads,
                                       jail_then_no_network,
                                       new_root,
                                       landlock,
                                       no_descriptors};
    for (size_t i = 0; i < COUNT(sandboxes); i++) {
        pid_t child = fork();
        if (child == 0)
            work_inside(sandboxes[i]);
        int status = wait_status(child);
        CHECK(status == 0 || WEXITSTATUS(status) == 77);
    }
}
