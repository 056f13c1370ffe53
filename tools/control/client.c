#include "tools/control/client.h"

#include "tools/io/terminal.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>
#include <zlib.h>

enum {
    RETRY_GAP_US = 50000,
    BUSY_TRIES = 100,
    ABSENT_TRIES = 10,    /* a process that has just started or forked may not listen yet */
    REPLY_WAIT_S = 600,   /* a report on a very large heap is silent for minutes */
    STATS_WAIT_S = 30,    /* the server may be working for another client */
    DEATH_WAIT_TRIES = 4, /* sockets close a moment before their process is seen to be dead */
};

static uint64_t viewer;

void control_set_viewer(const char *name)
{
    const char *invoker = getenv("SUDO_USER"), *terminal = NULL;
    /* sudo may give each command a new terminal. */
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO && invoker == NULL && terminal == NULL; fd++)
        terminal = ttyname(fd);
    char *whole = name != NULL ? text_of("name %s", name)
                               : text_of("user %u %s", getuid(), invoker ?: terminal ?: "");
    viewer = crc32(0, (const Bytef *)whole, (uInt)strlen(whole));
    free(whole);
}

static bool read_whether_loaded(pid_t pid, bool *loaded)
{
    FILE *maps = process_open(pid, "maps");
    if (maps == NULL)
        return false;
    *loaded = false;
    char line[PATH_MAX];
    while (!*loaded && fgets(line, sizeof line, maps) != NULL)
        *loaded = strstr(line, "/libgleaner") != NULL;
    fclose(maps);
    return true;
}

static bool lacks_library(pid_t pid)
{
    bool loaded = false;
    return process_is_running(pid) && read_whether_loaded(pid, &loaded) && !loaded;
}

static pid_t absent_pid;

bool control_is_absent(pid_t pid)
{
    return pid == absent_pid;
}

static bool explain_absence(pid_t pid, struct problem *problem)
{
    bool loaded = false;
    if (!read_whether_loaded(pid, &loaded))
        return complain(
            problem,
            "process %d has no control socket, and permission to inspect it is "
            "denied: it may belong to another user; run this as root, or with CAP_SYS_PTRACE",
            pid);
    absent_pid = loaded ? 0 : pid;
    if (!loaded)
        return complain(
            problem, "process %d is not running under gleaner; start it with 'gleaner run'", pid);
    return complain(problem, "process %d has no control socket; start it with control=1", pid);
}

static bool exchange(int fd, enum gl_command command, struct bytes *reply, struct problem *problem)
{
    struct gl_control_request request = {
        .version = GL_PROTOCOL_VERSION, .command = command, .viewer = viewer};
    memcpy(request.magic, GL_FORMAT_MAGIC, sizeof request.magic);
    struct timeval wait = {.tv_sec = command == GL_COMMAND_STATS ? STATS_WAIT_S : REPLY_WAIT_S};
    if (fcntl(fd, F_SETFL, 0) != 0 ||
        setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &wait, sizeof wait) != 0)
        return complain(problem, "%s", strerror(errno));
    /* If this fails the server has closed already, and its refusal is waiting to be read. */
    (void)send(fd, &request, sizeof request, MSG_NOSIGNAL);
    return input_read(fd, STREAM_LIMIT_MIB, reply, problem);
}

static bool has_died(pid_t pid)
{
    for (int i = 0; i < DEATH_WAIT_TRIES && process_is_running(pid); i++)
        usleep(RETRY_GAP_US);
    return !process_is_running(pid);
}

static enum stream_state ask(int fd, pid_t pid, enum gl_command command, struct bytes *reply,
                             struct problem *problem)
{
    enum stream_state state = STREAM_DAMAGED;
    if (exchange(fd, command, reply, problem))
        state = records_check(*reply, problem);
    else
        complain(problem, "cannot read its reply: %s", problem->text);
    if (state == STREAM_WHOLE)
        return state;
    free(reply->data);
    *reply = (struct bytes){0};
    if (state == STREAM_CUT && has_died(pid))
        complain(problem, "process %d exited before its report was complete", pid);
    else
        complain(problem, "process %d: %s", pid, problem->text);
    return state;
}

bool control_request(pid_t pid, enum gl_command command, struct bytes *reply,
                     struct problem *problem)
{
    *reply = (struct bytes){0};
    absent_pid = 0;
    for (int tries = 0; tries < BUSY_TRIES; tries++, usleep(RETRY_GAP_US)) {
        struct process status;
        if (!process_read(pid, &status))
            return complain(problem, "no such process: %d", pid);
        if (status.state == 'T' && !lacks_library(pid))
            return complain(problem, "process %d is stopped, so it cannot answer", pid);
        int fd = connection_open(&status);
        if (fd >= 0) {
            enum stream_state state = ask(fd, pid, command, reply, problem);
            close(fd);
            if (state != STREAM_BUSY)
                return state == STREAM_WHOLE;
        } else if (fd == -EAGAIN) {
            complain(problem, "process %d has too many clients waiting", pid);
        } else if (fd == -EPERM) {
            return complain(problem,
                            "process %d is in another network namespace, which only root or the "
                            "namespace's owner may enter",
                            pid);
        } else if (tries >= ABSENT_TRIES || (!process_is_young(pid) && lacks_library(pid))) {
            return explain_absence(pid, problem);
        }
    }
    return false;
}

static char *request_json(pid_t pid, enum gl_command command, struct problem *problem)
{
    struct bytes reply;
    if (!control_request(pid, command, &reply, problem))
        return NULL;
    char *json = must(calloc(reply.size + 1, 1));
    char *end = json;
    for (struct record record = {0}; records_find(reply, GL_RECORD_STATS, &record);)
        end = mempcpy(end, record.tail.data, record.tail.size);
    free(reply.data);
    if (end > json)
        return json;
    free(json);
    complain(problem, "process %d sent no stats", pid);
    return NULL;
}

char *control_stats(pid_t pid, struct problem *problem)
{
    return request_json(pid, GL_COMMAND_STATS, problem);
}

char *control_events(pid_t pid, struct problem *problem)
{
    return request_json(pid, GL_COMMAND_EVENTS, problem);
}
