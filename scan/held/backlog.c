/* How much is still in each queue. Every answer is an upper bound, or GL_BACKLOG_UNKNOWN. */
#include "scan/held/survey.h"
#include "scan/os/lines.h"
#include "scan/os/proc.h"
#include "scan/os/proxy.h"
#include "scan/os/safe_read.h"
#include "scan/os/signal.h"
#include "scan/os/text.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/sockios.h>
#include <mqueue.h>
#include <netdb.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/msg.h>
#include <sys/socket.h>
#include <unistd.h>

static _Atomic int libc_submissions;

void gl_libc_submission_begin(void)
{
    libc_submissions++;
}

void gl_libc_submission_end(void)
{
    libc_submissions--;
}

void gl_libc_submissions_forget(void)
{
    libc_submissions = 0;
}

static uint64_t by_ioctl(int fd, unsigned long request)
{
    int amount = 0;
    return gl_sys(SYS_ioctl, fd, request, &amount) < 0 ? GL_BACKLOG_UNKNOWN : (unsigned)amount;
}

static bool polls_readable(int fd)
{
    struct pollfd input = {fd, POLLIN, 0};
    return gl_sys(SYS_ppoll, &input, 1, &(struct timespec){0}, NULL) < 0 || input.revents & POLLIN;
}

/* The writing end never polls readable. */
static uint64_t zero_if_polled_empty(int fd)
{
    bool reads = (gl_sys(SYS_fcntl, fd, F_GETFL) & O_ACCMODE) != O_WRONLY;
    return reads && !polls_readable(fd) ? 0 : GL_BACKLOG_UNKNOWN;
}

static uint64_t unread_bytes(int fd)
{
    long bytes = gl_unread_bytes(fd);
    return bytes < 0 ? GL_BACKLOG_UNKNOWN : (uint64_t)bytes;
}

/* The kernel charges the sender until the receiver has copied the message. */
static uint64_t socket_backlog(int fd)
{
    return by_ioctl(fd, SIOCOUTQ);
}

static uint64_t posix_queue_backlog(int fd)
{
    struct mq_attr state = {0};
    long result = gl_sys(SYS_mq_getsetattr, fd, NULL, &state);
    return result < 0 ? GL_BACKLOG_UNKNOWN : (uint64_t)state.mq_curmsgs;
}

/* At most one request is registered. */
static uint64_t notification_backlog(int fd)
{
    char state[128] = {0};
    uint64_t pid = 1;
    gl_sys(SYS_pread64, fd, state, sizeof state - 1, 0);
    gl_line_field(state, "NOTIFY_PID:", 10, &pid);
    return pid != 0;
}

/* Asks through any descriptor for the file. Answers `if_closed` when there is none. */
static uint64_t file_backlog(const struct gl_survey *survey, const struct gl_question *question,
                             enum gl_file_type type, uint64_t (*ask)(int fd), uint64_t if_closed)
{
    uint64_t id = gl_source_id(question->source);
    int fd = question->label;
    const struct gl_open_file *entry = gl_open_files_find(&survey->files, type, id);
    if (entry && !entry->readable && !survey->reads_messages)
        return 0; /* polling would never tell, and it is another process that reads */
    if (entry && (type == GL_FILE_PIPE || !gl_file_is(fd, type, id))) /* it has the reading end */
        fd = entry->fd;
    else if (!gl_file_is(fd, type, id))
        return survey->files.complete ? if_closed : GL_BACKLOG_UNKNOWN;
    uint64_t backlog = ask(fd);
    return gl_file_is(fd, type, id) ? backlog : GL_BACKLOG_UNKNOWN;
}

static bool socket_has_input(const struct gl_survey *survey, int fd)
{
    if (!gl_socket_is_local(fd))
        return false;
    uint64_t queued = by_ioctl(fd, FIONREAD);
    if (queued != GL_BACKLOG_UNKNOWN && gl_socket_option(fd, SO_TYPE, 0) != SOCK_DGRAM)
        return queued > 0 && !(survey->reads_messages && gl_socket_holds_no_pointer(fd));
    /* A connection that waits to be accepted may carry messages, and a datagram may be empty. */
    return polls_readable(fd);
}

static bool pipe_has_input(const struct gl_survey *survey, int fd)
{
    return survey->avoids_pipes ? polls_readable(fd) : unread_bytes(fd) != 0;
}

/* For messages that may be in any file of a type. */
static uint64_t zero_if_all_are_empty(const struct gl_survey *survey,
                                      const struct gl_open_files *files, enum gl_file_type type,
                                      bool (*has_input)(const struct gl_survey *survey, int fd))
{
    size_t cursor = 0;
    for (const struct gl_open_file *entry; (entry = gl_open_files_next(files, type, &cursor));)
        if (entry->readable &&
            (has_input(survey, entry->fd) || !gl_file_is(entry->fd, type, entry->key.second)))
            return GL_BACKLOG_UNKNOWN;
    return files->complete ? 0 : GL_BACKLOG_UNKNOWN;
}

static uint64_t sysv_queue_backlog(uint64_t id)
{
    struct msqid_ds state = {0};
    long result = gl_sys(SYS_msgctl, id, IPC_STAT, &state);
    if (result == -EINVAL || result == -EIDRM)
        return 0;
    return result < 0 ? GL_BACKLOG_UNKNOWN : state.msg_qnum;
}

/* The program may have unmapped a request that is over. */
static bool is_in_progress(uintptr_t status_address)
{
    return gl_word_equals(status_address, EINPROGRESS) ||
           gl_word_equals(status_address, (uint32_t)EAI_INPROGRESS);
}

static uint64_t signal_bit(gl_source source)
{
    return GL_SIGNAL_BIT((uint8_t)source);
}

static uint64_t signal_backlog(struct gl_question *question)
{
    int tid = gl_source_thread(question->source);
    if (tid && !gl_is_own_thread(tid))
        return 0;
    /* Only blocked signals are reported. */
    uint64_t bit = signal_bit(question->source), pending = bit;
    if (!tid) {
        uint64_t mask = gl_signal_mask(SIG_BLOCK, bit);
        gl_sys(SYS_rt_sigpending, &pending, sizeof pending);
        gl_signal_mask(SIG_SETMASK, mask);
    }
    question->needs_proc = (pending & bit) != 0;
    return question->needs_proc ? GL_BACKLOG_UNKNOWN : 0;
}

static uint64_t answer(const struct gl_survey *survey, struct gl_question *question,
                       uint64_t in_any_socket)
{
    uint64_t id = gl_source_id(question->source);
    switch (gl_source_kind(question->source)) {
    case GL_HELD_PIPE:
    case GL_HELD_SPLICED:
        return file_backlog(survey, question, GL_FILE_PIPE,
                            survey->avoids_pipes ? zero_if_polled_empty : unread_bytes, 0);
    case GL_HELD_RECEIVED:
        return file_backlog(survey, question, GL_FILE_SOCKET, unread_bytes, 0);
    case GL_HELD_SOCKET: /* messages outlive their sender's socket */
        return file_backlog(survey, question, GL_FILE_SOCKET, socket_backlog, in_any_socket);
    case GL_HELD_POSIX_QUEUE: /* it can be opened again */
        return file_backlog(survey, question, GL_FILE_REGULAR, posix_queue_backlog,
                            GL_BACKLOG_UNKNOWN);
    case GL_HELD_NOTIFICATION:
        return file_backlog(survey, question, GL_FILE_REGULAR, notification_backlog, 0);
    case GL_HELD_SYSV_QUEUE:
        return sysv_queue_backlog(id);
    case GL_HELD_SIGNAL:
        return signal_backlog(question);
    case GL_HELD_TIMER:
        return gl_sys(SYS_timer_getoverrun, id) == -EINVAL ? 0 : GL_BACKLOG_UNKNOWN;
    case GL_HELD_LIBC_REQUEST:
        return libc_submissions || is_in_progress(id >> 8) ? GL_BACKLOG_UNKNOWN : 0;
    case GL_HELD_THREAD:
        return gl_is_own_thread(gl_source_thread(question->source));
    default:
        if (id == GL_HELD_PIPE)
            return zero_if_all_are_empty(survey, &survey->files, GL_FILE_PIPE, pipe_has_input);
        return id == GL_HELD_SOCKET ? in_any_socket : GL_BACKLOG_UNKNOWN;
    }
}

static bool has_lost_its_socket(const struct gl_open_files *files, gl_source source)
{
    if (gl_source_kind(source) == GL_HELD_SOCKET)
        return !gl_open_files_find(files, GL_FILE_SOCKET, gl_source_id(source));
    return source == gl_source_of(GL_HELD_UNTRACKED, GL_HELD_SOCKET);
}

static uint64_t zero_if_sockets_are_empty(struct gl_survey *survey)
{
    uint64_t backlog =
        zero_if_all_are_empty(survey, &survey->files, GL_FILE_SOCKET, socket_has_input);
    if (backlog)
        return backlog;
    /* A connection may have been accepted after the files were listed, and before its listener was
     * asked. */
    struct gl_open_files later;
    gl_open_files_list(&later, true);
    backlog = zero_if_all_are_empty(survey, &later, GL_FILE_SOCKET, socket_has_input);
    survey->cost += later.cost;
    gl_table_free(&later.entries);
    return backlog;
}

void gl_survey_ask(struct gl_survey *survey)
{
    struct gl_question *questions = survey->questions.items;
    uint64_t in_any_socket = GL_BACKLOG_UNKNOWN;
    for (size_t i = 0; i < survey->questions.count; i++) {
        if (has_lost_its_socket(&survey->files, questions[i].source)) {
            in_any_socket = zero_if_sockets_are_empty(survey);
            break;
        }
    }
    for (size_t i = 0; i < survey->questions.count; i++)
        if (questions[i].backlog)
            questions[i].backlog = answer(survey, &questions[i], in_any_socket);
}

struct signal_status {
    uint64_t for_thread, for_process;
    uint64_t queued; /* for the whole user */
};

static void read_status_line(void *context, const char *line)
{
    struct signal_status *status = context;
    gl_line_field(line, "SigPnd:", 16, &status->for_thread);
    gl_line_field(line, "ShdPnd:", 16, &status->for_process);
    gl_line_field(line, "SigQ:", 10, &status->queued);
}

void gl_survey_ask_proc(struct gl_survey *survey)
{
    struct gl_question *questions = survey->questions.items;
    for (size_t i = 0; i < survey->questions.count; i++) {
        gl_source source = questions[i].source;
        if (!questions[i].needs_proc)
            continue;
        int tid = gl_source_thread(source);
        char path[48] = "/proc/self/status";
        if (tid)
            gl_format(path, sizeof path, "/proc/self/task/%d/status", tid);
        struct signal_status status = {GL_ALL_SIGNALS, GL_ALL_SIGNALS, GL_BACKLOG_UNKNOWN};
        gl_each_line(path, read_status_line, &status);
        if (!((tid ? status.for_thread : status.for_process) & signal_bit(source)))
            questions[i].backlog = 0;
        else if ((uint8_t)source >= GL_FIRST_QUEUED_SIGNAL && status.queued)
            questions[i].backlog = status.queued;
    }
}
