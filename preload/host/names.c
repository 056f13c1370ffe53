#include "preload/host/names.h"

#include "preload/host/host.h"
#include "scan/os/log.h"
#include "scan/os/text.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <unistd.h>

#define ROOT_PID "GLEANER_ROOT_PID"

static struct {
    int root_pid; /* the process whose file names need no pid added */
    char program[64];
    char directory[GL_PATH_MAX]; /* the working directory at start-up */
    char store[2 * GL_PATH_MAX], save[2 * GL_PATH_MAX];
} names;

/* Not getenv: a program may bring its own, which is not ready yet. */
const char *gl_environment(const char *name)
{
    extern uintptr_t *initial_stack __asm__("__libc_stack_end");
    size_t length = strlen(name);
    char **entry = environ ? environ : (char **)(initial_stack + initial_stack[0] + 2);
    for (; *entry; entry++)
        if (!strncmp(*entry, name, length) && (*entry)[length] == '=')
            return *entry + length + 1;
    return NULL;
}

const char *gl_program_name(void)
{
    return names.program;
}

bool gl_is_root_process(void)
{
    return gl_sys(SYS_getpid) == names.root_pid;
}

bool gl_output_path(const char *pattern, char *path, size_t size)
{
    int pid = (int)gl_sys(SYS_getpid);
    size_t used = pattern[0] == '/' || !names.directory[0]
                      ? 0
                      : gl_format(path, size, "%s/", names.directory);
    return gl_options_expand_path(pattern, pid, names.program, pid != names.root_pid, path + used,
                                  size - used);
}

void gl_name_log(void)
{
    char path[GL_PATH_MAX];
    if (gl_options.log[0] && gl_output_path(gl_options.log, path, sizeof path))
        gl_log_set_file(path);
}

static bool any_file_is_named(void)
{
    return gl_options.log[0] || gl_options.stats[0] || gl_options.dump[0] || gl_options.events[0];
}

void gl_names_init(void)
{
    const char *path = (const char *)getauxval(AT_EXECFN),
               *slash = path ? strrchr(path, '/') : NULL;
    const char *name = program_invocation_short_name;
    if (!name || !*name)
        name = slash ? slash + 1 : path;
    gl_format(names.program, sizeof names.program, "%s", name ? name : "");
    if (!any_file_is_named())
        return;
    const char *root = gl_environment(ROOT_PID);
    names.root_pid = root ? (int)gl_read_number(&root, 10) : (int)gl_sys(SYS_getpid);
    if (gl_sys(SYS_getcwd, names.directory, sizeof names.directory) < 0)
        names.directory[0] = '\0';
    gl_name_log();
}

static const char *anchored(const char *directory, char room[static 2 * GL_PATH_MAX])
{
    if (directory[0] == '/')
        return directory;
    size_t used = gl_sys(SYS_getcwd, room, GL_PATH_MAX) < 0 ? 0 : strlen(room);
    gl_format(room + used, 2 * (size_t)GL_PATH_MAX - used, "%s%s", used ? "/" : "", directory);
    return room;
}

const char *gl_store_path(void)
{
    return anchored(gl_options.store[0] ? gl_options.store : GL_DEFAULT_STORE, names.store);
}

const char *gl_save_path(void)
{
    return anchored(gl_options.save, names.save);
}

/* Not setenv, which a program may replace too. */
void gl_publish_root_pid(void)
{
    static char entry[sizeof ROOT_PID + 16];
    if (!any_file_is_named() || !environ || gl_environment(ROOT_PID))
        return;
    size_t count = 0;
    while (environ[count])
        count++;
    char **extended = (char **)calloc(count + 2, sizeof *extended);
    if (!extended)
        return;
    gl_format(entry, sizeof entry, ROOT_PID "=%d", names.root_pid);
    memcpy((void *)extended, (void *)environ, count * sizeof *extended);
    extended[count] = entry;
    environ = extended;
}
