#include "scan/roots/maps.h"

#include "scan/held/held.h"
#include "scan/os/lines.h"
#include "scan/os/maps_line.h"
#include "scan/os/proc.h"
#include "scan/os/text.h"
#include "scan/roots/devices.h"

#include <string.h>

static bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static enum gl_backing backing_of(const char *name)
{
    static const struct {
        const char *prefix;
        enum gl_backing backing;
    } kinds[] = {
        {"[stack]", GL_BACKING_MAIN_STACK},
        {"[heap]", GL_BACKING_ANONYMOUS},
        {"[anon:", GL_BACKING_ANONYMOUS},
        {"[anon_shmem:", GL_BACKING_MEMORY_FILE},
        {"[", GL_BACKING_DEVICE},
        {"/dev/zero", GL_BACKING_MEMORY_FILE},
        {"/dev/shm/", GL_BACKING_MEMORY_FILE},
        {"/dev/hugepages/", GL_BACKING_MEMORY_FILE},
        {"/anon_hugepage", GL_BACKING_MEMORY_FILE},
        {"/memfd:", GL_BACKING_MEMORY_FILE},
        {"/SYSV", GL_BACKING_MEMORY_FILE},
        {"/[aio]", GL_BACKING_DEVICE}, /* held.h reads the completions that still count */
        {"anon_inode:[io_uring]", GL_BACKING_RING},
        {"/dev/", GL_BACKING_DEVICE},
        {"/sys/", GL_BACKING_DEVICE},
        {"/dmabuf:", GL_BACKING_DEVICE},
        {"/", GL_BACKING_FILE},
    };
    for (size_t i = 0; *name && i < GL_COUNT(kinds); i++)
        if (name[0] == kinds[i].prefix[0] && starts_with(name, kinds[i].prefix))
            return kinds[i].backing;
    return *name ? GL_BACKING_DEVICE : GL_BACKING_ANONYMOUS;
}

static void parse_detail(struct gl_mapping *mapping, const char *line)
{
    /* Not "gu": one guard region flags a whole mapping for good, and reading it faults anyway. */
    static const char special_flags[][4] = {" lo", " dd", " sl", " um", " ui"};
    if (starts_with(line, "ProtectionKey:")) {
        line += strlen("ProtectionKey:");
        mapping->special |= gl_read_number(&line, 10) != 0;
    }
    if (!starts_with(line, "VmFlags:"))
        return;
    mapping->lost_in_fork = strstr(line, " dc") || strstr(line, " wf");
    mapping->tracked = strstr(line, " uw");
    mapping->special |= mapping->lost_in_fork;
    for (size_t i = 0; i < GL_COUNT(special_flags); i++)
        mapping->special |= strstr(line, special_flags[i]) != NULL;
}

static const char *parse_line(struct gl_vector *mappings, const char *line)
{
    if (*line >= 'A' && *line <= 'Z') { /* smaps: a detail of the previous mapping */
        if (mappings->count)
            parse_detail((struct gl_mapping *)mappings->items + mappings->count - 1, line);
        return NULL;
    }
    struct gl_maps_line fields;
    if (!gl_maps_line_parse(line, &fields))
        return "the list of mappings is malformed";
    const char *name = fields.name;
    struct gl_mapping mapping = {.range = fields.range,
                                 .inode = fields.inode,
                                 .backing = backing_of(name),
                                 .readable = fields.readable,
                                 .writable = fields.writable,
                                 .executable = fields.executable,
                                 .shared = fields.shared};
    if (mapping.backing == GL_BACKING_DEVICE && starts_with(name, "/dev/") &&
        gl_is_regular_file(name, fields.file_system, fields.inode))
        mapping.backing = GL_BACKING_MEMORY_FILE;

    /* A mapping that changes between two reads is listed again. */
    if (mappings->count) {
        const struct gl_mapping *last = (struct gl_mapping *)mappings->items + mappings->count - 1;
        mapping.range.start = gl_max(mapping.range.start, last->range.end);
    }
    if (mapping.range.start >= mapping.range.end)
        return NULL;
    struct gl_mapping *added = gl_vector_push(mappings, sizeof mapping);
    if (!added)
        return "no memory for the list of mappings";
    *added = mapping;
    if (starts_with(name, "anon_inode:") || starts_with(name, "/[aio]"))
        return gl_held_check_mapping(mapping.range.start, mapping.inode, name);
    return NULL;
}

struct reading {
    struct gl_vector *mappings;
    uintptr_t end;
    const char *failure;
    bool enough;
};

static void read_line(void *context, const char *line)
{
    struct reading *reading = context;
    struct gl_vector *mappings = reading->mappings;
    if (reading->enough)
        return;
    reading->failure = parse_line(mappings, line);
    const struct gl_mapping *all = mappings->items;
    bool beyond = mappings->count && all[mappings->count - 1].range.start >= reading->end;
    reading->enough = reading->failure || beyond;
}

static const char *read_below(int fd, struct gl_vector *mappings, uintptr_t end)
{
    struct reading reading = {.mappings = mappings, .end = end};
    mappings->count = 0;
    long lines = gl_each_line_until(fd, read_line, &reading, &reading.enough);
    if (!reading.failure && (lines < 0 || !mappings->count))
        return "the mappings cannot be read from /proc";
    return reading.failure;
}

const char *gl_maps_read_from(int fd, struct gl_vector *mappings)
{
    return read_below(fd, mappings, UINTPTR_MAX);
}

const char *gl_maps_read_details_below(struct gl_vector *mappings, uintptr_t end)
{
    return read_below(gl_proc_fd(GL_PROC_SMAPS), mappings, end);
}

const char *gl_maps_read(struct gl_vector *mappings, bool detailed)
{
    return gl_maps_read_from(gl_proc_fd(detailed ? GL_PROC_SMAPS : GL_PROC_MAPS), mappings);
}

const struct gl_mapping *gl_maps_from(const struct gl_vector *mappings, uintptr_t address)
{
    const struct gl_mapping *all = mappings->items;
    size_t low = 0, high = mappings->count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (all[middle].range.end <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low < mappings->count ? &all[low] : NULL;
}
