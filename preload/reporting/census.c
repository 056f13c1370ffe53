#include "preload/reporting/census.h"

#include "preload/host/lineage.h"
#include "preload/host/names.h"
#include "scan/os/safe_read.h"
#include "scan/os/service.h"
#include "scan/os/text.h"
#include "scan/report/census.h"
#include "scan/runtime/collector.h"
#include "scan/threads/threads.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/auxv.h>
#include <sys/resource.h>
#include <sys/stat.h>

static struct {
    char path[GL_PATH_MAX]; /* a copy, since a program may overwrite its environment */
    char names[GL_CENSUS_TEXT_MAX];
    size_t names_size;
} census;

struct errand {
    struct gl_census_entry entry;
    const char *file;
};

bool gl_census_is_taken(void)
{
    return census.path[0] && !gl_collector_retired();
}

static size_t name_file(char text[static GL_CENSUS_TEXT_MAX], const char *file)
{
    const size_t half = GL_CENSUS_TEXT_MAX / 2;
    char *name = text + half;
    name[gl_safe_read_some(NULL, name, (uintptr_t)file, half - 1)] = '\0';
    size_t used = 0;
    if (*name != '/' && strchr(name, '/') && gl_sys(SYS_getcwd, text, half - 1) > 0) {
        used = strlen(text);
        text[used++] = '/';
    }
    size_t length = strlen(name);
    memmove(text + used, name, length + 1);
    return used + length;
}

/* Past the limit a write would raise SIGXFSZ. Other processes are writing too. */
static bool may_grow(int fd)
{
    struct rlimit limit = {RLIM_INFINITY, RLIM_INFINITY};
    gl_sys(SYS_getrlimit, RLIMIT_FSIZE, &limit);
    return (uint64_t)gl_sys(SYS_lseek, fd, 0, SEEK_END) + GL_MIB < limit.rlim_cur;
}

/* A shell tries each directory of PATH in turn. */
static bool is_missing(const char *path)
{
    struct stat file;
    return *path == '/' && gl_sys(SYS_stat, path, &file) == -ENOENT;
}

/* The text is put together here, off the caller's stack, which may be a signal handler's. */
static void append(void *argument)
{
    const struct errand *errand = argument;
    struct {
        struct gl_census_entry entry;
        char text[GL_CENSUS_TEXT_MAX];
    } whole = {.entry = errand->entry};
    struct stat namespace = {0};
    gl_sys(SYS_stat, "/proc/self/ns/pid", &namespace);
    whole.entry.pid_namespace = namespace.st_ino;
    whole.entry.pid = (int32_t)gl_sys(SYS_getpid);
    whole.entry.parent_pid = (int32_t)gl_sys(SYS_getppid);
    whole.entry.id = gl_lineage.id;
    whole.entry.forked_from = gl_lineage.forked_from;
    if (errand->file) {
        whole.entry.text_size = (uint32_t)name_file(whole.text, errand->file);
        if (whole.entry.event == GL_CENSUS_EXEC && is_missing(whole.text))
            return;
    } else if (whole.entry.event <= GL_CENSUS_FORKED) {
        whole.entry.text_size = (uint32_t)census.names_size;
        memcpy(whole.text, census.names, census.names_size);
    }
    int fd = gl_open(census.path, O_WRONLY | O_APPEND);
    if (fd >= 0 && may_grow(fd))
        gl_sys(SYS_write, fd, &whole, sizeof whole.entry + whole.entry.text_size);
    gl_close(&fd);
}

static void enter(struct gl_census_entry entry, const char *file)
{
    struct errand errand = {entry, file};
    if (!gl_census_is_taken())
        return;
    if (!gl_threads_in_own_process()) /* it has its own descriptors, and must start no thread */
        append(&errand);
    else if (gl_collector_can_wait())
        gl_with_private_descriptors(append, &errand);
}

static void add_name(const char *word)
{
    if (census.names_size < sizeof census.names)
        census.names_size += 1 + gl_format(census.names + census.names_size,
                                           sizeof census.names - census.names_size, "%s", word);
}

void gl_census_start(int argument_count, char **arguments)
{
    const char *path = getauxval(AT_SECURE) ? NULL : gl_environment(GL_CENSUS_VARIABLE);
    if (!path)
        return;
    gl_format(census.path, sizeof census.path, "%s", path);
    add_name(gl_program_name());
    for (int i = 0; i < argument_count && arguments[i]; i++)
        add_name(arguments[i]);
    enter((struct gl_census_entry){.event = GL_CENSUS_STARTED}, NULL);
}

void gl_census_fork(bool in_child)
{
    enter((struct gl_census_entry){.event = in_child ? GL_CENSUS_FORKED : GL_CENSUS_FORKING}, NULL);
}

void gl_census_exec(const char *file)
{
    enter((struct gl_census_entry){.event = GL_CENSUS_EXEC}, file);
}

void gl_census_spawned(int child, const char *file)
{
    enter((struct gl_census_entry){.event = GL_CENSUS_SPAWNED, .child = child}, file);
}

void gl_census_reaped(int child, int status)
{
    enter((struct gl_census_entry){.event = GL_CENSUS_REAPED, .child = child, .status = status},
          NULL);
}
