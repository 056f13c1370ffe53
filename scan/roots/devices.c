#include "scan/roots/devices.h"

#include "scan/os/text.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

/* O_PATH, since opening a device can have effects. */
static bool look_up(const char *path, struct stat *status)
{
    int fd = gl_open(path, O_PATH);
    bool found = fd >= 0 && gl_sys(SYS_fstat, fd, status) == 0;
    gl_close(&fd);
    return found;
}

/* A file that has lost its name is regular if it lay on a file system of its own under /dev. */
static bool examine(const char *name, uint64_t file_system, uint64_t inode)
{
    char path[256];
    struct stat status = {0}, devices = {0};
    gl_format(path, sizeof path, "%s", name);
    if (look_up(path, &status) && status.st_dev == file_system && status.st_ino == inode)
        return S_ISREG(status.st_mode);
    for (char *slash; (slash = strrchr(path, '/')) && slash > path;) {
        *slash = '\0';
        if (look_up(path, &status))
            return status.st_dev == file_system && look_up("/dev", &devices) &&
                   devices.st_dev != file_system;
    }
    return false;
}

/* The answers are kept for the pauses, and for when the program has entered a jail. */
bool gl_is_regular_file(const char *name, uint64_t file_system, uint64_t inode)
{
    static struct answer {
        uint64_t file_system, inode;
        bool regular;
    } answers[64];
    struct answer *answer = &answers[(file_system + inode) % GL_COUNT(answers)];
    if (answer->file_system != file_system || answer->inode != inode)
        *answer = (struct answer){file_system, inode, examine(name, file_system, inode)};
    return answer->regular;
}
