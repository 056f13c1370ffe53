// For cases that confine themselves.
#ifndef SANDBOX_H
#define SANDBOX_H

#include "kernel.h"
#include <dirent.h>

enum { NOBODY = 65534 };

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

// The line that starts with `key` in a thread's status. False if the thread has ended since.
static inline bool read_status(DIR *tasks, const char *tid, const char *key, char line[256])
{
    char path[NAME_MAX + 8];
    bool found = false;
    snprintf(path, sizeof path, "%s/status", tid);
    FILE *status = fdopen(openat(dirfd(tasks), path, O_RDONLY), "r");
    while (status && !found && fgets(line, 256, status))
        found = strncmp(line, key, strlen(key)) == 0;
    if (status)
        fclose(status);
    return found;
}

// No thread may be less confined than the main one. `tasks` is /proc/self/task.
static inline void check_threads_are_alike(DIR *tasks)
{
    static const char *const keys[] = {"Uid:",    "Gid:",    "Groups:",     "CapPrm:",
                                       "CapEff:", "CapBnd:", "NoNewPrivs:", "Seccomp_filters:"};
    char leader[16], expected[256], found[256];
    snprintf(leader, sizeof leader, "%d", getpid());
    rewinddir(tasks);
    for (struct dirent *task; (task = readdir(tasks));)
        for (size_t i = 0; i < COUNT(keys) && task->d_name[0] != '.'; i++)
            if (read_status(tasks, leader, keys[i], expected) &&
                read_status(tasks, task->d_name, keys[i], found))
                CHECK(strcmp(found, expected) == 0);
}

#endif
