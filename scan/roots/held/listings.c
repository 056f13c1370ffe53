/* Reading what the kernel holds, where it can be listed: epoll instances, eventfds, timers and the
 * process's own pipes. This is exact, and also finds what reached the kernel past the wrappers. */
#include "scan/os/text.h"
#include "scan/roots/held/lines.h"
#include "scan/roots/held/survey.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/ioctl.h>

enum { TIMER_LOOKAHEAD = 4, GLIBC_TIMER_SIGNAL = 32 };
#define PEEK_BYTES (128 * GL_KIB)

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
    return gl_peek(&epoll_unlistable);
}

static bool has_new_timers(void)
{
    for (int id = timers_listed; id < timers_listed + TIMER_LOOKAHEAD; id++)
        if (gl_sys(SYS_timer_getoverrun, id) >= 0)
            gl_timers_saw(id);
    return timers_created > timers_listed;
}

static void find_own_pipes(struct gl_survey *survey)
{
    size_t cursor = 0;
    const struct gl_census_entry *entry;
    while ((entry = gl_census_next(&survey->census, GL_FILE_PIPE, &cursor))) {
        int queued = 0;
        if (entry->readable && entry->writable)
            gl_sys(SYS_ioctl, entry->fd, FIONREAD, &queued);
        if (queued < (int)sizeof(uint64_t) || (size_t)queued >= PEEK_BYTES)
            continue;
        struct gl_census_entry *own = gl_vector_push(&survey->own_pipes, sizeof *own);
        if (own)
            *own = *entry;
    }
}

bool gl_survey_plan_listings(struct gl_survey *survey)
{
    survey->lists_timers = has_new_timers();
    find_own_pipes(survey);
    bool has_epoll = gl_census_next(&survey->census, GL_FILE_EPOLL, &(size_t){0});
    bool has_unknown = gl_census_next(&survey->census, GL_FILE_ANONYMOUS, &(size_t){0});
    if (survey->releases && survey->census.complete) {
        epoll_unlistable = survey->listed.epoll_unlistable = has_unknown;
        survey->listed.epoll = survey->listed.eventfd = has_unknown ? 0 : survey->began;
    }
    if (!has_epoll && !survey->has_eventfd_records && !survey->own_pipes.count)
        return survey->lists_timers;
    /* /proc/self has no descriptors once the main thread has exited. */
    gl_sys(SYS_readlinkat, AT_FDCWD, "/proc/thread-self", survey->program_thread,
           sizeof survey->program_thread - 1);
    return true;
}

static void adopt(struct gl_survey *survey, gl_source source, int label, uint64_t word,
                  gl_source successor)
{
    if (!gl_may_point_to_heap(word))
        return;
    struct gl_ledger *ledger = gl_held_acquire();
    bool unknown = gl_ledger_adopt(ledger, source, label, word);
    struct gl_channel *channel = successor ? gl_ledger_find(ledger, source) : NULL;
    if (channel)
        channel->successor = successor;
    gl_held_release();
    if (unknown && survey->doomed)
        survey->found_doomed |= survey->doomed(survey->doomed_context, word & GL_ADDRESS_MASK);
}

/* ---- Epoll instances and eventfds ---- */

struct description {
    struct gl_survey *survey;
    int fd;
};

static void read_description_line(void *context, const char *line)
{
    const struct description *description = context;
    uint64_t watched, word;
    if (gl_line_field(line, "tfd:", 10, &watched) && gl_line_field(line, "data:", 16, &word))
        adopt(description->survey, gl_source_of(GL_HELD_EPOLL, 0), (int)watched, word, 0);
    else if (gl_line_field(line, "eventfd-count:", 16, &word))
        adopt(description->survey, gl_source_of(GL_HELD_EVENTFD, 0), description->fd, word, 0);
}

static void descriptor_path(const struct gl_survey *survey, const char *directory, int fd,
                            char path[static 80])
{
    gl_format(path, 80, "/proc/%s/%s/%d", survey->program_thread, directory, fd);
}

/* Returns 0 if every file of `type` was read, else the last error. */
static long read_descriptions(struct gl_survey *survey, enum gl_file_type type, const char *name)
{
    long error = 0;
    size_t cursor = 0;
    const struct gl_census_entry *entry;
    while ((entry = gl_census_next(&survey->census, type, &cursor))) {
        char path[80], target[32] = {0};
        descriptor_path(survey, "fdinfo", entry->fd, path);
        long lines =
            gl_each_line(path, read_description_line, &(struct description){survey, entry->fd});
        descriptor_path(survey, "fd", entry->fd, path);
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
        adopt(timer->survey, gl_source_of(GL_HELD_TIMER, timer->id), (int)timer->id, timer->word,
              gl_thread_source(GL_HELD_SIGNAL, (long)tid, (long)timer->signal));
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

/* ---- Pipes ---- */

/* Copies the pipe's contents without consuming them. Returns their size, or -errno. */
static long peek(const struct gl_survey *survey, const struct gl_census_entry *pipe, char *bytes)
{
    char path[80];
    descriptor_path(survey, "fd", pipe->fd, path);
    /* The number may have been reused, and opening a device can have effects. */
    int handle = gl_open(path, O_PATH), source = -1, copy[2] = {-1, -1};
    struct gl_file file = gl_file_identify(handle);
    gl_format(path, sizeof path, "/proc/thread-self/fd/%d", handle);
    if (file.type == GL_FILE_PIPE && file.id == pipe->key.second)
        source = gl_open(path, O_RDONLY | O_NONBLOCK);
    long size = -ENOENT;
    /* A copy with fewer buffers than the original would silently lack the rest. */
    if (source >= 0 && gl_sys(SYS_pipe2, copy, O_CLOEXEC | O_NONBLOCK) == 0) {
        long capacity = gl_sys(SYS_fcntl, source, F_GETPIPE_SZ);
        if (gl_sys(SYS_fcntl, copy[1], F_SETPIPE_SZ, capacity) >= capacity)
            size = gl_sys(SYS_tee, source, copy[1], PEEK_BYTES, SPLICE_F_NONBLOCK);
    }
    gl_close(&source);
    for (long done = 0, got; done < size; done += got)
        if ((got = gl_sys(SYS_read, copy[0], bytes + done, size - done)) <= 0)
            size = -EIO;
    gl_close(&copy[0]);
    gl_close(&copy[1]);
    gl_close(&handle);
    return size;
}

struct peeked {
    struct gl_survey *survey;
    gl_source source;
    int fd;
};

static void adopt_piped_word(void *context, uintptr_t at, uintptr_t word)
{
    (void)at;
    const struct peeked *peeked = context;
    adopt(peeked->survey, peeked->source, peeked->fd, word, 0);
}

static void read_pipe(struct gl_survey *survey, const struct gl_census_entry *pipe, char *bytes)
{
    long size = peek(survey, pipe, bytes);
    survey->cost += 32;
    if (size < (long)sizeof(uint64_t))
        return;
    struct peeked peeked = {survey, gl_source_of(GL_HELD_PIPE, pipe->key.second), pipe->fd};
    gl_message_words(bytes, (size_t)size, adopt_piped_word, &peeked);
    survey->cost += (size_t)size / 256;
    /* What was not seen has left, unless the reader is in the middle of a pointer. */
    if ((size_t)size == PEEK_BYTES || memchr(bytes, GL_HEAP_TAG, GL_TAG_BYTE))
        return;
    struct gl_question *questions = survey->questions.items;
    for (size_t i = 0; i < survey->questions.count; i++)
        if (questions[i].source == peeked.source)
            questions[i].backlog = 0;
}

static void read_pipes(struct gl_survey *survey)
{
    static char *bytes; /* surveys never overlap */
    if (!bytes)
        bytes = gl_own_alloc(PEEK_BYTES);
    const struct gl_census_entry *pipes = survey->own_pipes.items;
    for (size_t i = 0; bytes && i < survey->own_pipes.count; i++)
        read_pipe(survey, &pipes[i], bytes);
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
    if (survey->own_pipes.count)
        read_pipes(survey);
}
