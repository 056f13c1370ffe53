#include "preload/process/exit.h"

#include "preload/host/host.h"
#include "preload/libc/confinement.h"
#include "preload/stacks/recorder.h"
#include "scan/cycle/clone.h"
#include "scan/os/log.h"
#include "scan/os/pipe_stall.h"
#include "scan/os/service.h"
#include "scan/runtime/collector.h"
#include "scan/threads/delivery.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

static bool write_summary(const struct gl_gauges *gauges, const char *program, int fd)
{
    char json[GL_STATS_JSON_MAX];
    return gl_write_all(fd, json, gl_stats_json(gauges, program, json, sizeof json));
}

/* A file from before the process changed its user has to be replaced. */
static int open_output(const char *path)
{
    int fd = gl_open(path, O_WRONLY | O_CREAT);
    if (fd == -EACCES && gl_sys(SYS_unlinkat, AT_FDCWD, path, 0) == 0)
        fd = gl_open(path, O_WRONLY | O_CREAT);
    return fd;
}

struct output {
    bool (*writer)(const struct gl_gauges *, const char *program, int fd);
    char path[2 * GL_PATH_MAX];
    bool written;
};

static void write_output(void *argument)
{
    struct output *output = argument;
    struct gl_gauges gauges = gl_gauges();
    int fd = open_output(output->path);
    output->written = fd >= 0 && output->writer(&gauges, gl_program_name(), fd);
    /* Only now, so that a process that is killed meanwhile leaves its previous figures. */
    if (fd >= 0)
        gl_sys(SYS_ftruncate, fd, gl_sys(SYS_lseek, fd, 0, SEEK_CUR));
    gl_close(&fd);
}

/* Returns false if the file was asked for and could not be written. */
static bool save(const char *pattern, struct output *output)
{
    if (pattern[0] && gl_output_path(pattern, output->path, sizeof output->path))
        gl_with_private_descriptors(write_output, output);
    return !pattern[0] || output->written;
}

void gl_write_stats(void)
{
    struct output output = {.writer = write_summary};
    if (!save(gl_options.stats, &output))
        gl_log("cannot write the stats file %s", output.path);
    output = (struct output){.writer = gl_stats_write_events};
    if (!save(gl_options.events, &output))
        gl_log("cannot write the events file %s", output.path);
}

void gl_after_cycle(void)
{
    if (gl_options.mode == GL_MODE_AUDIT && gl_on_service_thread())
        save(gl_options.stats, &(struct output){.writer = write_summary});
}

void gl_before_exit(int signal)
{
    static _Atomic int done_in_pid;
    if (gl_collector_retired() || gl_in_vfork_child() ||
        atomic_exchange(&done_in_pid, gl_threads_pid()) == gl_threads_pid())
        return;
    gl_clone_allow();
    if (!gl_collector_can_wait() || !gl_pipe_await_calls()) {
        gl_services_forbid(); /* starting one takes locks */
        gl_write_stats();
        return;
    }
    gl_hunt_on_exit(signal);
    if (gl_options.stats[0] || gl_options.events[0] || gl_options.mode == GL_MODE_AUDIT)
        gl_collector_look_for_uses();
    gl_clone_make_way();
    if (!gl_options.stats[0] && !gl_options.events[0])
        return;
    /* So that the figures do not change while they are written, or after. */
    gl_collector_stand_by();
    gl_write_stats();
    gl_throttle_switch_off();
    gl_collector_come_back(false);
}

void gl_watch_deaths(void)
{
    if (!gl_options.stats[0] && !gl_options.events[0] && !gl_options.dump[0])
        return;
    gl_confinement_check();
    gl_delivery_before_death(gl_before_exit);
}

__attribute__((destructor)) static void at_exit(void)
{
    gl_before_exit(0);
}

GL_NEXT(_exit);

GL_EXPORT void _exit(int status)
{
    gl_before_exit(0);
    gl_next(_exit)(status);
    __builtin_unreachable();
}

GL_EXPORT void _Exit(int status)
{
    _exit(status);
}
