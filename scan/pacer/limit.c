#include "scan/pacer/limit.h"

#include "scan/options/options.h"
#include "scan/os/proc.h"
#include "scan/os/text.h"

#include <string.h>
#include <sys/sysinfo.h>

/* Version 1 says "no limit" with a huge number. */
#define LARGEST_LIMIT (UINT64_C(1) << 60)

struct group {
    const char *root, *mount, *path;
    size_t length; /* of the path */
};

typedef uint64_t reader(const struct group *group);

/* The number that is word `index` of the file, or GL_OFF. */
static uint64_t read_word(const struct group *group, const char *file, unsigned index)
{
    char path[2 * GL_PATH_MAX], text[48];
    gl_format(path, sizeof path, "%s/sys/fs/cgroup%s%.*s/%s", group->root, group->mount,
              (int)group->length, group->path, file);
    const char *digits = gl_read_file(path, text, sizeof text) > 0 ? text : NULL;
    while (digits && index--)
        digits = strchr(digits + 1, ' ');
    digits = digits && *digits == ' ' ? digits + 1 : digits;
    uint64_t number = digits ? gl_read_number(&digits, 10) : 0;
    return number && number < LARGEST_LIMIT ? number : GL_OFF;
}

/* Above memory.high the kernel throttles the group, which is as bad for a server as being killed.
 */
static uint64_t read_memory(const struct group *group)
{
    if (*group->mount)
        return read_word(group, "memory.limit_in_bytes", 0);
    return gl_min(read_word(group, "memory.max", 0), read_word(group, "memory.high", 0));
}

static uint64_t read_cores(const struct group *group)
{
    bool first_version = *group->mount;
    uint64_t quota = read_word(group, first_version ? "cpu.cfs_quota_us" : "cpu.max", 0);
    if (quota == GL_OFF)
        return GL_OFF;
    uint64_t period =
        first_version ? read_word(group, "cpu.cfs_period_us", 0) : read_word(group, "cpu.max", 1);
    return period == GL_OFF ? GL_OFF : (quota + period - 1) / period;
}

/* In a container the mount shows only the lower part of the path, so every ancestor is tried. */
static uint64_t lowest_of_ancestors(struct group group, reader *read)
{
    uint64_t lowest = read(&group);
    while (group.length) {
        while (--group.length && group.path[group.length] != '/')
            continue;
        lowest = gl_min(lowest, read(&group));
    }
    return lowest;
}

static bool lists(const char *names, const char *name)
{
    for (size_t length; *names; names += length + (names[length] == ',')) {
        length = strcspn(names, ",");
        if (length == strlen(name) && !memcmp(names, name, length))
            return true;
    }
    return false;
}

/* `mount` is that of version 1: a slash and the controller's name. */
static uint64_t lowest_of_groups(const char *root, const char *mount, reader *read)
{
    char path[GL_PATH_MAX], groups[GL_PAGE];
    gl_format(path, sizeof path, "%s/proc/self/cgroup", root);
    if (gl_read_file(path, groups, sizeof groups) <= 0)
        return GL_OFF;
    uint64_t lowest = GL_OFF;
    /* Each line is id:controllers:path. */
    for (char *line = groups, *end; (end = strchr(line, '\n')); line = end + 1) {
        *end = '\0';
        char *controllers = strchr(line, ':'),
             *name = controllers ? strchr(++controllers, ':') : NULL;
        if (!name)
            continue;
        *name++ = '\0';
        struct group group = {root, *controllers ? mount : "", name, strlen(name)};
        if (!*controllers || lists(controllers, mount + 1))
            lowest = gl_min(lowest, lowest_of_ancestors(group, read));
    }
    return lowest;
}

uint64_t gl_cgroup_limit(const char *root)
{
    return lowest_of_groups(root, "/memory", read_memory);
}

uint64_t gl_cgroup_cores(const char *root)
{
    return lowest_of_groups(root, "/cpu", read_cores);
}

uint64_t gl_memory_at_hand(void)
{
    struct sysinfo system = {0};
    gl_sys(SYS_sysinfo, &system);
    return gl_min((uint64_t)system.totalram * system.mem_unit, gl_cgroup_limit(""));
}

size_t gl_heap_share_of(uint64_t limit, const struct gl_heap *heap, unsigned slack_percent)
{
    if (limit == GL_OFF)
        return GL_OFF;
    size_t footprint = gl_heap_footprint(heap);
    size_t other = gl_excess(gl_proc_stat_number(GL_STAT_RESIDENT_PAGES) * GL_PAGE, footprint);
    size_t left = gl_excess(limit, other);
    /* States and marks grow with the heap. Much slack is empty slots that will be used first. */
    size_t reserve = gl_excess(left, footprint) / 8 + left / 100 * (gl_min(slack_percent, 25) + 1);
    return gl_excess(left, reserve);
}
