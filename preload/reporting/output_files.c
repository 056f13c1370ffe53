#include "preload/reporting/output_files.h"

#include "preload/host/host.h"
#include "preload/host/names.h"
#include "preload/reporting/lsan_settings.h"
#include "preload/reporting/replies.h"
#include "scan/os/log.h"
#include "scan/os/service.h"
#include "scan/runtime/requests.h"
#include "scan/threads/threads.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

/* ---- stats and events ---- */

static bool write_summary(const struct gl_gauges *gauges, const char *program, int fd)
{
    char json[GL_STATS_JSON_MAX];
    return gl_write_all(fd, json, gl_stats_json(gauges, program, json, sizeof json));
}

static bool write_interim(const struct gl_gauges *gauges, const char *program, int fd)
{
    struct gl_gauges so_far = *gauges;
    so_far.unfinished = "These figures are not final: the process is still running, was killed, or "
                        "ended by a raw exit_group.";
    return write_summary(&so_far, program, fd);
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
    bool interim, written;
};

/* The old contents go last, so that a process that is killed meanwhile leaves its previous figures.
 * A short rest is blanked in a file that will be written again, and where it cannot be cut. */
static void drop_old_rest(int fd, bool interim)
{
    long end = gl_sys(SYS_lseek, fd, 0, SEEK_CUR), rest = gl_sys(SYS_lseek, fd, 0, SEEK_END) - end;
    char blanks[1024];
    bool fits = rest <= (long)sizeof blanks;
    if (rest <= 0 || (!(interim && fits) && gl_sys(SYS_ftruncate, fd, end) == 0) || !fits)
        return;
    memset(blanks, ' ', sizeof blanks);
    gl_sys(SYS_lseek, fd, end, SEEK_SET);
    gl_write_all(fd, blanks, (size_t)rest);
}

/* A pipe, a terminal or /dev/stderr would keep every version. */
static bool can_be_rewritten(const char *path)
{
    struct stat status = {0};
    int fd = gl_open(path, O_PATH | O_NOFOLLOW);
    bool can = fd < 0 || (gl_sys(SYS_fstat, fd, &status) == 0 && S_ISREG(status.st_mode));
    gl_close(&fd);
    return can;
}

static void write_output(void *argument)
{
    struct output *output = argument;
    if (output->interim && !can_be_rewritten(output->path))
        return;
    struct gl_gauges gauges = gl_gauges();
    int fd = open_output(output->path);
    output->written = fd >= 0 && output->writer(&gauges, gl_program_name(), fd);
    if (fd >= 0)
        drop_old_rest(fd, output->interim);
    gl_close(&fd);
}

/* Returns false if the file was asked for and could not be written. */
static bool save(const char *pattern, struct output *output)
{
    if (pattern[0] && gl_output_path(pattern, output->path, sizeof output->path))
        gl_with_private_descriptors(write_output, output);
    return !pattern[0] || output->written;
}

static _Atomic int finished_in_pid;

void gl_write_stats(void)
{
    finished_in_pid = gl_threads_pid();
    struct output output = {.writer = write_summary};
    if (!save(gl_options.stats, &output))
        gl_log("cannot write the stats file %s", output.path);
    output = (struct output){.writer = gl_stats_write_events};
    if (!save(gl_options.events, &output))
        gl_log("cannot write the events file %s", output.path);
}

static void save_interim(void)
{
    if (finished_in_pid != gl_threads_pid())
        save(gl_options.stats, &(struct output){.writer = write_interim, .interim = true});
}

void gl_output_files_start(void)
{
    if (gl_options.stats[0] && gl_options.mode != GL_MODE_AUDIT && gl_is_root_process())
        save_interim();
}

void gl_after_cycle(void)
{
    static uint64_t saved_ns;
    if (!gl_options.stats[0] || !gl_on_service_thread())
        return;
    if (gl_options.mode == GL_MODE_AUDIT) {
        save(gl_options.stats, &(struct output){.writer = write_summary});
    } else if (gl_now_ns() - saved_ns >= GL_SECOND && gl_is_root_process()) {
        saved_ns = gl_now_ns();
        save_interim();
    }
}

/* ---- dump ---- */

static void save_dump(struct gl_reply reply)
{
    static char path[PATH_MAX]; /* the dump is written once, maybe from a tiny stack */
    int file = -1;
    if (gl_output_path(gl_options.dump, path, sizeof path))
        file =
            (int)gl_sys(SYS_openat, AT_FDCWD, path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    if (file < 0 || !gl_reply_copy(reply, file))
        gl_log("cannot write the dump file %s", path);
    gl_close(&file);
}

static void make_dump(void *signal)
{
    struct gl_reply reply = gl_reply_at_exit(*(int *)signal);
    save_dump(reply);
    gl_close(&reply.fd);
}

static _Atomic long written_in_pid;

void gl_dump_again(void)
{
    written_in_pid = 0;
}

void gl_write_dump(bool at_exit, int signal)
{
    if (!gl_options.dump[0] || gl_collector_retired())
        return;
    long pid = gl_sys(SYS_getpid);
    if (atomic_exchange(&written_in_pid, pid) == pid)
        return;
    gl_lsan_begin_check(at_exit);
    const char *problem = gl_between_cycles(make_dump, &signal);
    if (problem)
        save_dump((struct gl_reply){-1, GL_ERROR_ABANDONED, problem});
}
