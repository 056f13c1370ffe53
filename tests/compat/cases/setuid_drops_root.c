// Starts as root and then becomes nobody, as nginx and memcached do. No thread of
// the process may keep uid 0.
#include "case.h"
#include <glob.h>

enum { NOBODY = 65534 };

static void check_task(const char *path)
{
    char line[256];
    unsigned real = 0, effective = 0, saved = 0;
    FILE *status = fopen(path, "r");
    if (!status)
        return; // the thread has ended since
    while (fgets(line, sizeof line, status))
        if (sscanf(line, "Uid: %u %u %u", &real, &effective, &saved) == 3)
            CHECK(real == NOBODY && effective == NOBODY && saved == NOBODY);
    fclose(status);
}

int main(void)
{
    glob_t tasks;
    churn(LEAK_BYTES / 4);
    if (geteuid() != 0 || setgid(NOBODY) != 0)
        skip("needs root");
    CHECK(setuid(NOBODY) == 0);
    churn_with_locals(LEAK_BYTES / 4 * 3);
    CHECK(glob("/proc/self/task/*/status", 0, NULL, &tasks) == 0);
    for (size_t i = 0; i < tasks.gl_pathc; i++)
        check_task(tasks.gl_pathv[i]);
}
