#include "tools/outside/proc_files.h"

#include "scan/os/lines.h"
#include "scan/os/maps_line.h"
#include "tools/io/terminal.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct proc_path proc_path(pid_t id, const char *format, ...)
{
    struct proc_path path;
    size_t length = (size_t)snprintf(path.text, sizeof path.text, "/proc/%d/", id);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(path.text + length, sizeof path.text - length, format, arguments);
    va_end(arguments);
    return path;
}

/* What follows `name` and its blanks, if the line starts with that; or NULL. */
static const char *value_of(const char *line, const char *name)
{
    size_t length = strlen(name);
    return strncmp(line, name, length) == 0 ? line + length + strspn(line + length, " \t") : NULL;
}

static uint64_t number_of(const char *line, const char *name, int base)
{
    const char *value = value_of(line, name);
    return value != NULL ? strtoull(value, NULL, base) : 0;
}

static void read_status_line(void *context, const char *line)
{
    struct proc_status *status = context;
    const char *value = NULL;
    if ((value = value_of(line, "Name:")) != NULL)
        snprintf(status->name, sizeof status->name, "%s", value);
    if ((value = value_of(line, "State:")) != NULL)
        status->state = *value;
    if ((value = value_of(line, "x86_Thread_features:")) != NULL)
        status->has_shadow_stack = strstr(value, "shstk") != NULL;
    status->process += number_of(line, "Tgid:", 10);
    status->parent += number_of(line, "PPid:", 10);
    status->tracer += number_of(line, "TracerPid:", 10);
    status->written_kib += number_of(line, "RssAnon:", 10) + number_of(line, "VmSwap:", 10) +
                           number_of(line, "HugetlbPages:", 10);
    status->pinned_kib += number_of(line, "VmPin:", 10);
    status->caught_signals += number_of(line, "SigCgt:", 16);
    status->pending_signals |= number_of(line, "SigPnd:", 16) | number_of(line, "ShdPnd:", 16);
    status->blocked_signals += number_of(line, "SigBlk:", 16);
    status->seccomp += number_of(line, "Seccomp:", 10);
}

bool proc_read_status(pid_t id, struct proc_status *status)
{
    *status = (struct proc_status){0};
    return gl_each_line(proc_path(id, "status").text, read_status_line, status) > 0;
}

number_list proc_list(pid_t id, const char *directory)
{
    number_list numbers = {0};
    DIR *listing = opendir(proc_path(id, "%s", directory).text);
    for (const struct dirent *entry; listing != NULL && (entry = readdir(listing)) != NULL;)
        if (*entry->d_name != '.')
            APPEND(numbers, (int)strtol(entry->d_name, NULL, 10));
    if (listing != NULL)
        closedir(listing);
    return numbers;
}

void proc_read_process(pid_t id, struct target *target)
{
    enum { START_TIME_FIELD = 22 };
    char text[GL_PAGE];
    struct proc_status status;
    proc_read_status(id, &status);
    target->pid = (pid_t)status.process;
    target->parent_pid = (pid_t)status.parent;
    target->unix_time_ns = gl_clock_ns(CLOCK_REALTIME);
    long size = gl_read_file(proc_path(id, "auxv").text, text, sizeof text);
    target_read_auxiliary_vector(target, text, size > 0 ? (size_t)size : 0);
    if (gl_read_file(proc_path(target->pid, "stat").text, text, sizeof text) <= 0)
        return;
    const char *name = strchr(text, '(');
    const char *field = strrchr(text, ')');
    if (name != NULL && field != NULL)
        snprintf(target->program, sizeof target->program, "%.*s", (int)(field - name - 1),
                 name + 1);
    for (int number = 2; field != NULL && number < START_TIME_FIELD; number++)
        field = strchr(field + 1, ' ');
    if (field != NULL)
        target->uptime_ns =
            gl_excess(gl_clock_ns(CLOCK_BOOTTIME),
                      strtoull(field, NULL, 10) * (GL_SECOND / (uint64_t)sysconf(_SC_CLK_TCK)));
}

/* ---- Mappings and pages ---- */

struct listing {
    struct target *target;
    struct mapping_traits *traits;
    uint64_t resident_kib;
};

static void read_traits(struct listing *listing, const struct mapping *mapping, const char *line)
{
    struct mapping_traits *traits = listing->traits;
    listing->resident_kib += number_of(line, "Rss:", 10) + number_of(line, "Swap:", 10);
    if (value_of(line, "VmFlags:") == NULL)
        return;
    if (strstr(line, " io") || strstr(line, " pf") ||
        (!mapping->readable && listing->resident_kib == 0))
        APPEND(traits->unread, mapping->range);
    if (strstr(line, " dc") || strstr(line, " wf") || strstr(line, " dp"))
        APPEND(traits->uninherited, mapping->range);
    /* fork would wait for a thread that is stopped. */
    if (strstr(line, " um") || strstr(line, " uw") || strstr(line, " ui"))
        traits->fork_hazard = "it uses userfaultfd";
    /* With no huge page to spare for a copy, the child loses its page, or the process gets SIGBUS.
     */
    if (strstr(line, " ht") && !mapping->shared)
        traits->fork_hazard = "it has private hugetlb pages";
    /* Before Linux 5.12, a page that a device is writing to could go to the child. */
    if (strstr(mapping->name, "[aio]") || strstr(mapping->name, "[io_uring]")) {
        traits->fork_hazard = "it uses asynchronous I/O";
        traits->has_io_ring = true;
    }
}

static void read_maps_line(void *context, const char *line)
{
    struct listing *listing = context;
    struct target *target = listing->target;
    struct mapping *last =
        target->mappings.count > 0 ? &target->mappings.items[target->mappings.count - 1] : NULL;
    struct gl_maps_line fields;
    if (*line >= 'A' && *line <= 'Z') {
        if (last != NULL && listing->traits != NULL)
            read_traits(listing, last, line);
    } else if (gl_maps_line_parse(line, &fields) && fields.range.end <= ADDRESS_LIMIT &&
               (last == NULL || last->range.end <= fields.range.start)) {
        listing->resident_kib = 0;
        APPEND(target->mappings,
               (struct mapping){fields.range, fields.offset, fields.inode,
                                must(strdup(fields.name)), fields.readable, fields.writable,
                                fields.executable, fields.shared});
    }
}

bool proc_read_mappings(pid_t id, struct target *target, struct mapping_traits *traits)
{
    long lines = gl_each_line(proc_path(id, traits != NULL ? "smaps" : "maps").text, read_maps_line,
                              &(struct listing){target, traits, 0});
    errno = lines < 0 ? (int)-lines : ESRCH;
    return lines > 0;
}

bool proc_read_extents(struct target *target, const struct mapping *mapping, int pagemap,
                       int memory)
{
    static const uint64_t present = UINT64_C(1) << 63;
    static const uint64_t swapped = UINT64_C(1) << 62;
    static const uint64_t of_file = UINT64_C(1) << 61;
    static uint64_t entries[8192];
    size_t first = target->extents.count;
    for (uintptr_t page = mapping->range.start; page < mapping->range.end;) {
        size_t count = gl_min((mapping->range.end - page) / GL_PAGE, GL_COUNT(entries));
        if (pread(pagemap, entries, count * sizeof *entries,
                  (off_t)(page / GL_PAGE * sizeof *entries)) != (ssize_t)(count * sizeof *entries))
            return false;
        for (size_t i = 0; i < count; i++, page += GL_PAGE) {
            if (!(entries[i] & (present | swapped)) || (entries[i] & of_file && !mapping->shared))
                continue;
            if (target->extents.count > first &&
                target->extents.items[target->extents.count - 1].range.end == page)
                target->extents.items[target->extents.count - 1].range.end += GL_PAGE;
            else
                APPEND(target->extents,
                       (struct extent){{page, page + GL_PAGE}, NULL, memory, page});
        }
    }
    return true;
}

/* ---- Pointers that the kernel holds ---- */

number_list proc_list_holders(pid_t id)
{
    number_list all = proc_list(id, "fd");
    size_t kept = 0;
    FOR_EACH (fd, all) {
        char file[32] = "";
        if (readlink(proc_path(id, "fd/%d", *fd).text, file, sizeof file - 1) > 0 &&
            (strcmp(file, "anon_inode:[eventpoll]") == 0 ||
             strcmp(file, "anon_inode:[eventfd]") == 0))
            all.items[kept++] = *fd;
    }
    all.count = kept;
    return all;
}

struct holder {
    struct target *target;
    uint64_t key;
};

static void read_holder_line(void *context, const char *line)
{
    struct holder *holder = context;
    struct kernel_word held = {0};
    if (gl_line_field(line, "tfd:", 10, &holder->key) &&
        gl_line_field(line, "data:", 16, &held.word))
        held.what = "epoll registration";
    else if (gl_line_field(line, "eventfd-count:", 16, &held.word))
        held.what = "eventfd counter";
    else if (value_of(line, "ID:") != NULL)
        holder->key = number_of(line, "ID:", 10);
    else if (value_of(line, "signal:") != NULL && gl_line_field(line, "/", 16, &held.word))
        held.what = "timer";
    held.key = (int)holder->key;
    if (held.what != NULL)
        APPEND(holder->target->kernel_words, held);
}

void proc_read_kernel_words(pid_t id, number_list holders, struct target *target)
{
    FOR_EACH (fd, holders)
        gl_each_line(proc_path(id, "fdinfo/%d", *fd).text, read_holder_line,
                     &(struct holder){target, (uint64_t)*fd});
    gl_each_line(proc_path(target->pid, "timers").text, read_holder_line,
                 &(struct holder){target, 0});
}

/* ---- Free memory ---- */

struct field {
    const char *name;
    uint64_t value;
};

static void read_field(void *context, const char *line)
{
    struct field *field = context;
    const char *value = value_of(line, field->name);
    if (value != NULL && *value >= '0' && *value <= '9')
        field->value = strtoull(value, NULL, 10);
}

static uint64_t field_of(const char *folder, const char *file, const char *name, uint64_t otherwise)
{
    char *path = text_of("%s/%s", folder, file);
    struct field field = {name, otherwise};
    gl_each_line(path, read_field, &field);
    free(path);
    return field.value;
}

/* Each line is id:controllers:path. Every ancestor of the group has a limit of its own. */
static void read_group_line(void *lowest, const char *line)
{
    const char *first_version = strstr(line, ":memory:");
    const char *path =
        first_version != NULL ? first_version + strlen(":memory:") : value_of(line, "0::");
    if (path == NULL)
        return;
    char *folder = text_of("/sys/fs/cgroup%s%s/", first_version != NULL ? "/memory" : "", path);
    for (char *end; (end = strrchr(folder, '/')) >= folder + strlen("/sys/fs/cgroup");) {
        *end = '\0';
        uint64_t limit = field_of(folder, first_version ? "memory.limit_in_bytes" : "memory.max",
                                  "", UINT64_MAX);
        if (limit >= ADDRESS_LIMIT)
            continue;
        uint64_t used =
            field_of(folder, first_version ? "memory.usage_in_bytes" : "memory.current", "", 0);
        uint64_t cache = field_of(folder, "memory.stat",
                                  first_version ? "total_inactive_file " : "inactive_file ", 0);
        *(uint64_t *)lowest = gl_min(*(uint64_t *)lowest, gl_excess(limit + cache, used));
    }
    free(folder);
}

uint64_t proc_memory_headroom(pid_t id)
{
    uint64_t lowest = field_of("/proc", "meminfo", "MemAvailable:", UINT64_MAX / GL_KIB) * GL_KIB;
    gl_each_line(proc_path(id, "cgroup").text, read_group_line, &lowest);
    return lowest;
}
