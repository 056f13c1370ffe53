// Keeps pointers in regular files on a file system that is mounted under /dev, as for huge pages.
// One of the files has lost its name.
#include "case.h"
#include <sched.h>
#include <sys/mount.h>

static void **map_file(const char *path)
{
    int file = open(path, O_RDWR | O_CREAT, 0600);
    CHECK(file >= 0 && ftruncate(file, PAGE) == 0);
    void **slots = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    CHECK(slots != MAP_FAILED && close(file) == 0);
    plant_canaries(slots, CANARIES);
    return slots;
}

static bool write_map(const char *path, unsigned id)
{
    return dprintf(open(path, O_WRONLY), "0 %u 1", id) > 0;
}

static bool enter_own_mounts(void)
{
    unsigned user = geteuid(), group = getegid();
    return unshare(CLONE_NEWNS) == 0 ||
           (unshare(CLONE_NEWUSER | CLONE_NEWNS) == 0 && write_map("/proc/self/uid_map", user) &&
            dprintf(open("/proc/self/setgroups", O_WRONLY), "deny") > 0 &&
            write_map("/proc/self/gid_map", group));
}

int main(void)
{
    if (!enter_own_mounts() || mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) != 0 ||
        mount("pages", "/dev/pts", "tmpfs", 0, "size=1m") != 0)
        skip("mounting is not permitted");
    void **named = map_file("/dev/pts/named"), **unnamed = map_file("/dev/pts/unnamed");
    CHECK(unlink("/dev/pts/unnamed") == 0);
    scrub();
    churn(LEAK_BYTES / 4);
    check_canaries(named, CANARIES);
    check_canaries(unnamed, CANARIES);
}
