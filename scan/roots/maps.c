#include "scan/roots/maps.h"

#include "scan/held/held.h"
#include "scan/os/proc.h"
#include "scan/os/text.h"
#include "scan/roots/devices.h"

#include <string.h>
#include <sys/sysmacros.h>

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
    if (*line >= 'A' && *line <= 'Z') { /* a detail of the mapping before */
        if (mappings->count)
            parse_detail((struct gl_mapping *)mappings->items + mappings->count - 1, line);
        return NULL;
    }
    struct gl_mapping mapping = {.range.start = gl_read_number(&line, 16)};
    line++;
    mapping.range.end = gl_read_number(&line, 16);
    mapping.readable = line[1] == 'r';
    mapping.writable = line[2] == 'w';
    mapping.executable = line[3] == 'x';
    mapping.shared = line[4] == 's';
    line += strlen(" rwxp");
    gl_read_number(&line, 16); /* the offset */
    unsigned major = (unsigned)gl_read_number(&line, 16);
    if (*line++ != ':')
        return "the list of mappings is malformed";
    uint64_t file_system = makedev(major, (unsigned)gl_read_number(&line, 16));
    mapping.inode = gl_read_number(&line, 10);
    line += strspn(line, " ");
    mapping.backing = backing_of(line);
    if (mapping.backing == GL_BACKING_DEVICE && starts_with(line, "/dev/") &&
        gl_is_regular_file(line, file_system, mapping.inode))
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
    if (starts_with(line, "anon_inode:") || starts_with(line, "/[aio]"))
        return gl_held_check_mapping(mapping.range.start, mapping.inode, line);
    return NULL;
}

const char *gl_maps_read(struct gl_vector *mappings, bool detailed)
{
    enum { LINE_KEPT = 256 }; /* no more of a name is of interest */
    char buffer[2 * GL_PAGE];
    int fd = gl_proc_fd(detailed ? GL_PROC_SMAPS : GL_PROC_MAPS);
    size_t kept = 0;
    mappings->count = 0;
    for (long offset = 0, length;; offset += length) {
        length = gl_sys(SYS_pread64, fd, buffer + kept, sizeof buffer - kept, offset);
        if (length <= 0)
            return length == 0 && mappings->count ? NULL : "the mappings cannot be read from /proc";
        char *line = buffer, *end = buffer + kept + length;
        for (char *newline; (newline = memchr(line, '\n', (size_t)(end - line)));
             line = newline + 1) {
            *newline = '\0';
            const char *failure = parse_line(mappings, line);
            if (failure)
                return failure;
        }
        kept = gl_min((size_t)(end - line), LINE_KEPT);
        memmove(buffer, line, kept);
    }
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
