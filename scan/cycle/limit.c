#include "scan/cycle/limit.h"

#include "scan/options/options.h"
#include "scan/os/proc.h"
#include "scan/os/text.h"

#include <string.h>

/* Version 1 says "no limit" with a huge number. */
#define LARGEST_LIMIT (UINT64_C(1) << 60)

/* In a container the mount shows only the lower part of the path, so every ancestor is tried. */
static uint64_t lowest_limit(const char *root, const char *mount, const char *file,
                             const char *group, size_t length)
{
    uint64_t lowest = GL_OFF;
    for (;;) {
        char path[2 * GL_PATH_MAX], text[32];
        gl_format(path, sizeof path, "%s%s%.*s/%s", root, mount, (int)length, group, file);
        const char *digits = text;
        uint64_t limit =
            gl_read_file(path, text, sizeof text) > 0 ? gl_read_number(&digits, 10) : 0;
        if (limit && limit < LARGEST_LIMIT)
            lowest = gl_min(lowest, limit);
        if (!length)
            return lowest;
        while (--length && group[length] != '/')
            continue;
    }
}

uint64_t gl_cgroup_limit(const char *root)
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
             *group = controllers ? strchr(++controllers, ':') : NULL;
        if (!group)
            continue;
        *group++ = '\0';
        if (!*controllers)
            lowest = gl_min(
                lowest, lowest_limit(root, "/sys/fs/cgroup", "memory.max", group, strlen(group)));
        else if (strstr(controllers, "memory"))
            lowest = gl_min(lowest, lowest_limit(root, "/sys/fs/cgroup/memory",
                                                 "memory.limit_in_bytes", group, strlen(group)));
    }
    return lowest;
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
