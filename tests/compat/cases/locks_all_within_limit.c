// An ordinary user's small program locks all of its memory, after it has freed a large block.
#include "kernel.h"
#include <linux/capability.h>
#include <sys/resource.h>

#define LIMIT (8 * MIB)

int main(void)
{
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
    struct __user_cap_data_struct none[2] = {{0}};
    if (setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){LIMIT, LIMIT}) != 0)
        skip("the limit on locked memory is lower");
    CHECK(syscall(SYS_capset, &header, none) == 0);
    free(allocate(4 * MIB));
    CHECK(mlockall(MCL_CURRENT | MCL_FUTURE) == 0);
    free(allocate_zeroed(2 * MIB));
    CHECK(munlockall() == 0);
    churn(LEAK_BYTES / 8);
}
