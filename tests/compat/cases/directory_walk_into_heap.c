// Calls stat, getcwd and readdir with the results going to the heap, as find, du
// and git status do.
#include "case.h"
#include <dirent.h>
#include <sys/stat.h>

static DIR *directories[32];
static char start[PATH_MAX];

static void call_stat(void)
{
    struct stat *info = cold_buffer();
    CHECK(stat(".", info) == 0 && S_ISDIR(info->st_mode));
}

static void call_getcwd(void)
{
    char *path = cold_buffer();
    CHECK(getcwd(path, PAGE) == path && strcmp(path, start) == 0);
}

static void call_readdir(void)
{
    static size_t turn;
    DIR *directory = directories[turn++ % COUNT(directories)];
    int entries = 0;
    rewinddir(directory);
    for (errno = 0; readdir(directory); errno = 0)
        entries++;
    CHECK(errno == 0 && entries >= 2);
}

int main(void)
{
    CHECK(getcwd(start, sizeof start) != NULL);
    for (size_t i = 0; i < COUNT(directories); i++)
        CHECK((directories[i] = opendir(".")) != NULL);
    REPEAT_WHILE_CHURNING(call_stat, call_getcwd, call_readdir);
}
