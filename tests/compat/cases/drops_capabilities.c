// Keeps one capability past setuid, uses it and drops it, as ntpd and libcap-ng's users do. No
// thread of the process may keep more.
#include "sandbox.h"
#include <linux/capability.h>

int capset(void *header, const void *data);

static void keep_only(uint32_t capabilities)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct data[2] = {
        {.effective = capabilities, .permitted = capabilities}};
    CHECK(capset(&header, data) == 0);
}

int main(void)
{
    DIR *tasks = opendir("/proc/self/task");
    churn(LEAK_BYTES / 4);
    if (geteuid() != 0 || prctl(PR_CAPBSET_DROP, CAP_CHOWN, 0, 0, 0) != 0)
        skip("needs root");
    keep_only(1 << CAP_SETUID | 1 << CAP_SETGID);
    check_threads_are_alike(tasks);
    CHECK(prctl(PR_SET_KEEPCAPS, 1, 0, 0, 0) == 0);
    if (setuid(NOBODY) != 0)
        skip("there is no other user");
    keep_only(1 << CAP_SETGID);
    CHECK(setgid(NOBODY) == 0);
    keep_only(0);
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    churn_with_locals(LEAK_BYTES / 4 * 3);
    check_threads_are_alike(tasks);
}
