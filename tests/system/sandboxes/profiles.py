"""Seccomp profiles in wide use, as rules for programs/filtered.c.

Each is an allow list. It is written here as the calls of x86-64 that it lacks, up to NEWEST_KNOWN.
"""

import errno
import functools
import re

from support import process

KILL, TRAP, FAIL = 0x80000000, 0x30000, 0x50000
NEWEST_KNOWN = 450
NAMESPACE_FLAGS = 0x7E020000

LACKED_BY_BOTH = """
    _sysctl acct afs_syscall bpf clock_settime create_module delete_module fanotify_init
    finit_module fsconfig fsmount fsopen fspick get_kernel_syms getpmsg init_module ioperm iopl
    kexec_file_load kexec_load lookup_dcookie mount mount_setattr move_mount nfsservctl
    open_by_handle_at open_tree perf_event_open pidfd_getfd pivot_root putpmsg query_module quotactl
    quotactl_fd reboot security setdomainname sethostname settimeofday swapoff swapon sysfs syslog
    tuxcall umount2 uselib ustat vhangup vserver
"""
# From `systemd-analyze syscall-filter` of systemd 252.
LACKED_BY_SYSTEM_SERVICE = """
    adjtimex chroot clock_adjtime fanotify_mark landlock_add_rule landlock_create_ruleset
    landlock_restrict_self memfd_secret mincore modify_ldt pkey_alloc pkey_free pkey_mprotect
    process_mrelease ptrace seccomp
"""
PRIVILEGED_OR_RESOURCES = """
    capset chown fchown fchownat ioprio_set lchown mbind migrate_pages move_pages sched_setaffinity
    sched_setattr sched_setparam sched_setscheduler set_mempolicy set_mempolicy_home_node setfsuid
    setgroups setpriority setresuid setreuid setrlimit setuid
"""
# From moby's profiles/seccomp/default.json, with the default capabilities.
LACKED_BY_DOCKER = """
    add_key get_mempolicy kcmp keyctl mbind migrate_pages move_pages process_madvise request_key
    set_mempolicy set_mempolicy_home_node setns unshare userfaultfd
"""


@functools.cache
def numbers() -> dict[str, int]:
    command = ["cc", "-E", "-dM", "-include", "asm/unistd.h", "-x", "c", "/dev/null"]
    macros = process.output(command)
    return {name: int(number) for name, number in re.findall(r"__NR_(\w+) (\d+)", macros)}


def answer(names: str, action: int, bits: int = 0) -> list[str]:
    """Names that the headers lack belong to calls that nothing here can make."""
    known = [numbers()[name] for name in names.split() if name in numbers()]
    return [f"{number}:{number}:{bits}:{action}" for number in known]


def answer_from(first: int, action: int) -> list[str]:
    return [f"{first}:{2**32 - 1}:0:{action}"]


def system_service() -> list[str]:
    lacked = LACKED_BY_BOTH + LACKED_BY_SYSTEM_SERVICE
    return answer(lacked, KILL) + answer_from(NEWEST_KNOWN + 1, KILL)


def hardened_service() -> list[str]:
    """With SystemCallFilter=~@privileged @resources, as `systemd-analyze security` advises."""
    return system_service() + answer(PRIVILEGED_OR_RESOURCES, KILL)


def docker() -> list[str]:
    return (
        answer("clone3", FAIL | errno.ENOSYS)
        + answer_from(NEWEST_KNOWN + 1, FAIL | errno.ENOSYS)
        + answer("clone", FAIL | errno.EPERM, NAMESPACE_FLAGS)
        + answer(LACKED_BY_BOTH + LACKED_BY_DOCKER, FAIL | errno.EPERM)
    )


def docker_on_linux_5_8() -> list[str]:
    """That kernel's calls end before close_range, but for three."""
    missing = FAIL | errno.ENOSYS
    return answer("close_range", missing) + answer_from(440, missing) + docker()
