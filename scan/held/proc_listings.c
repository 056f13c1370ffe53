/* Reading what the kernel holds, where /proc lists it: epoll instances, eventfds and timers. This
 * is exact, and also finds what reached the kernel past the wrappers. */
#include "scan/held/unreported.h"
#include "scan/os/lines.h"
#include "scan/os/text.h"

#include <errno.h>
#include <fcntl.h>

enum { TIMER_LOOKAHEAD = 4, GLIBC_TIMER_SIGNAL = 32 };

/* The kernel numbers a process's timers from 0, in order. */
static _Atomic int timers_created, timers_listed;
static _Atomic bool epoll_unlistable;

void gl_timers_saw(int id)
{
    if (id >= timers_created)
        timers_created = id + 1;
}

void gl_timers_forget(void)
{
    timers_created = timers_listed = 0;
}

bool gl_epoll_is_unlistable(void)
{
    return gl_load_relaxed(&epoll_unlistable);
}

static bool has_new_timers(void)
{
    for (int id = timers_listed; id < timers_listed + TIMER_LOOKAHEAD; id++)
        if (gl_sys(SYS_timer_getoverrun, id) >= 0)
            gl_timers_saw(id);
    return timers_created > timers_listed;
}

bool gl_survey_plan_listings(struct gl_survey *survey)
{
    survey->lists_timers = survey->thorough && has_new_timers();
    bool has_epoll = gl_open_files_next(&survey->files, GL_FILE_EPOLL, &(size_t){0});
    bool has_unknown = gl_open_files_next(&survey->files, GL_FILE_ANONYMOUS, &(size_t){0});
    if (survey->releases && survey->files.complete) {
        epoll_unlistable = survey->listed.epoll_unlistable = has_unknown;
        survey->listed.epoll = survey->listed.eventfd = has_unknown ? 0 : survey->began;
    }
    return has_epoll || survey->has_eventfd_records || survey->lists_timers;
}

/* ---- Epoll instances and eventfds ---- */

struct description {
    struct gl_survey *survey;
    const struct gl_open_file *file;
};

static void read_description_line(void *context, const char *line)
{
    const struct description *description = context;
    struct gl_message message = {gl_source_of(GL_HELD_EVENTFD, 0), .label = description->file->fd};
    uint64_t watched, word = 0;
    if (gl_line_field(line, "tfd:", 10, &watched) && gl_line_field(line, "data:", 16, &word))
        message = (struct gl_message){gl_source_of(GL_HELD_EPOLL, 0), .label = (int)watched};
    else
        gl_line_field(line, "eventfd-count:", 16, &word);
    gl_unreported_adopt(description->survey, description->file, &message, word);
}

void gl_survey_path(const struct gl_survey *survey, const char *directory, int fd,
                    char path[static GL_SURVEY_PATH])
{
    gl_format(path, GL_SURVEY_PATH, "%s/%s/%d", survey->program_thread.text, directory, fd);
}

/* Returns 0 if every file of `type` was read, else the last error. */
static long read_descriptions(struct gl_survey *survey, enum gl_file_type type, const char *name)
{
    long error = 0;
    size_t cursor = 0;
    const struct gl_open_file *entry;
    while ((entry = gl_open_files_next(&survey->files, type, &cursor))) {
        char path[GL_SURVEY_PATH], target[32] = {0};
        gl_survey_path(survey, "fdinfo", entry->fd, path);
        long lines =
            gl_each_line(path, read_description_line, &(struct description){survey, entry});
        gl_survey_path(survey, "fd", entry->fd, path);
        gl_sys(SYS_readlinkat, AT_FDCWD, path, target, sizeof target - 1);
        if (lines < 0)
            error = lines;
        else if (strcmp(target, name) != 0)
            error = -ENOENT; /* it may live on under another number */
        survey->cost += 16 + 2 * (size_t)(lines > 0 ? lines : 0);
    }
    return error;
}

/* ---- Timers ---- */

struct timer_entry {
    struct gl_survey *survey;
    uint64_t id, signal, word;
};

/* Each timer has the lines "ID: 3", "signal: 14/VALUE" and "notify: signal/pid.7" or "/tid.8". */
static void read_timer_line(void *context, const char *line)
{
    struct timer_entry *timer = context;
    uint64_t tid = 0;
    if (!strncmp(line, "ID:", 3)) {
        gl_line_field(line, "ID:", 10, &timer->id);
        gl_timers_saw((int)timer->id);
    } else if (gl_line_field(line, "signal:", 10, &timer->signal)) {
        gl_line_field(line, "/", 16, &timer->word);
    } else if (!strncmp(line, "notify: signal", 14) && timer->signal != GLIBC_TIMER_SIGNAL) {
        gl_line_field(line, "/tid.", 10, &tid);
        struct gl_message message = {
            gl_source_of(GL_HELD_TIMER, timer->id),
            gl_thread_source(GL_HELD_SIGNAL, (long)tid, (long)timer->signal),
            .label = (int)timer->id};
        gl_unreported_adopt(timer->survey, NULL, &message, timer->word);
    }
}

static void read_timers(struct gl_survey *survey)
{
    int created = timers_created;
    long lines =
        gl_each_line("/proc/self/timers", read_timer_line, &(struct timer_entry){.survey = survey});
    survey->cost += lines > 0 ? (size_t)lines : 0;
    timers_listed = created;
}

void gl_survey_read_listings(struct gl_survey *survey)
{
    long error = read_descriptions(survey, GL_FILE_EPOLL, "anon_inode:[eventpoll]");
    if (error)
        survey->listed.epoll = 0;
    if (survey->releases && (error == -EACCES || error == -EPERM))
        epoll_unlistable = survey->listed.epoll_unlistable = true;
    if (!survey->has_eventfd_records ||
        read_descriptions(survey, GL_FILE_EVENTFD, "anon_inode:[eventfd]") != 0)
        survey->listed.eventfd = 0;
    if (survey->lists_timers)
        read_timers(survey);
}
