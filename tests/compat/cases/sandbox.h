// For cases that confine themselves.
#ifndef SANDBOX_H
#define SANDBOX_H

#include "kernel.h"

static inline void enter_jail(void)
{
    char jail[] = "jailXXXXXX";
    CHECK(mkdtemp(jail) != NULL);
    if (chroot(jail) != 0) {
        rmdir(jail);
        skip("chroot is not permitted");
    }
    CHECK(chdir("/") == 0);
}

#endif
