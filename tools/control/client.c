#include "tools/control/client.h"

#include "tools/io/terminal.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

enum {
    RETRY_GAP_US = 50000,
    BUSY_TRIES = 100,
    ABSENT_TRIES = 10,    /* a process that has just started or forked may not listen yet */
    REPLY_WAIT_S = 600,   /* a report on a very large heap is silent for minutes */
    STATS_WAIT_S = 30,    /* the server may be working for another client */
    DEATH_WAIT_TRIES = 4, /* sockets close a moment before their process is seen to be dead */
};

struct process_status {
    pid_t group;     /* the process, if the pid named one of its threads */
    pid_t inner_pid; /* as the process sees it, in its own pid namespace */
    char state;
    long threads;
};

static FILE *open_proc(pid_t pid, const char *name)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/%s", pid, name);
    return fopen(path, "re");
}

static bool read_status(pid_t pid, struct process_status *status)
{
    FILE *file = open_proc(pid, "status");
    if (file == NULL)
        return false;
    *status = (struct process_status){.group = pid, .inner_pid = pid, .state = 'X'};
    char line[512];
    while (fgets(line, sizeof line, file) != NULL) {
        const char *last = strrchr(line, '\t');
        if (last == NULL)
            continue;
        if (strncmp(line, "State:", 6) == 0)
            status->state = last[1];
        else if (strncmp(line, "Tgid:", 5) == 0)
            status->group = (pid_t)strtol(last, NULL, 10);
        else if (strncmp(line, "NStgid:", 7) == 0)
            status->inner_pid = (pid_t)strtol(last, NULL, 10);
        else if (strncmp(line, "Threads:", 8) == 0)
            status->threads = strtol(last, NULL, 10);
    }
    fclose(file);
    /* The main thread may have left while others run on. */
    return status->state != 'X' && (status->state != 'Z' || status->threads > 1);
}

bool control_is_running(pid_t pid)
{
    struct process_status status;
    return read_status(pid, &status);
}

/* Reads on to the next socket in /proc/net/unix whose abstract name begins with `prefix`. */
static bool next_name(FILE *table, const char *prefix, char name[static NAME_MAX])
{
    char line[512];
    while (fgets(line, sizeof line, table) != NULL) {
        char flags[16];
        bool listens = sscanf(line, "%*s %*s %*s %15s %*s %*s %*s @%100s", flags, name) == 2 &&
                       strtoul(flags, NULL, 16) != 0;
        if (listens && strncmp(name, prefix, strlen(prefix)) == 0)
            return true;
    }
    return false;
}

/* Never blocks, since another process may have bound the name and left its queue full. Returns a
 * descriptor and the pid that listens, or -errno. */
static int connect_to(const char *name, pid_t *listener)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    size_t length = strlen(name);
    memcpy(address.sun_path + 1, name, length);
    socklen_t size = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + length);
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0)
        return -errno;
    struct ucred peer;
    socklen_t peer_size = sizeof peer;
    if (connect(fd, (struct sockaddr *)&address, size) != 0 ||
        getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &peer_size) != 0) {
        int error = errno;
        close(fd);
        return -error;
    }
    *listener = peer.pid;
    return fd;
}

/* Returns a descriptor, -EAGAIN if a queue was full, or -ENOENT. */
static int connect_to_process(const struct process_status *status)
{
    FILE *table = fopen("/proc/net/unix", "re");
    if (table == NULL)
        return -ENOENT;
    char prefix[32];
    char name[NAME_MAX];
    snprintf(prefix, sizeof prefix, GL_SOCKET_PREFIX "%d/", status->inner_pid);
    int result = -ENOENT;
    while (result < 0 && next_name(table, prefix, name)) {
        pid_t listener = 0;
        int fd = connect_to(name, &listener);
        if (fd == -EAGAIN || (fd >= 0 && listener == status->group))
            result = fd;
        else if (fd >= 0)
            close(fd);
    }
    fclose(table);
    return result;
}

static bool is_in_other_network(pid_t pid)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/ns/net", pid);
    struct stat ours;
    struct stat theirs;
    return stat("/proc/self/ns/net", &ours) == 0 && stat(path, &theirs) == 0 &&
           ours.st_ino != theirs.st_ino;
}

static bool read_whether_loaded(pid_t pid, bool *loaded)
{
    FILE *maps = open_proc(pid, "maps");
    if (maps == NULL)
        return false;
    *loaded = false;
    char line[PATH_MAX];
    while (!*loaded && fgets(line, sizeof line, maps) != NULL)
        *loaded = strstr(line, "/libgleaner") != NULL;
    fclose(maps);
    return true;
}

bool control_lacks_library(pid_t pid)
{
    bool loaded = false;
    return control_is_running(pid) && read_whether_loaded(pid, &loaded) && !loaded;
}

static bool explain_absence(pid_t pid, struct problem *problem)
{
    bool loaded = false;
    if (!read_whether_loaded(pid, &loaded))
        return complain(problem,
                        "process %d has no control socket, and permission to inspect it is "
                        "denied: it may belong to another user",
                        pid);
    if (!loaded)
        return complain(
            problem, "process %d is not running under gleaner; start it with 'gleaner run'", pid);
    if (is_in_other_network(pid))
        return complain(problem,
                        "process %d is in another network namespace; put 'nsenter -t %d -n' "
                        "before this command",
                        pid, pid);
    return complain(problem, "process %d has no control socket; start it with control=1", pid);
}

static bool exchange(int fd, enum gl_command command, struct bytes *reply, struct problem *problem)
{
    struct gl_control_request request = {.version = GL_PROTOCOL_VERSION, .command = command};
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
    for (int i = 0; i < DEATH_WAIT_TRIES && control_is_running(pid); i++)
        usleep(RETRY_GAP_US);
    return !control_is_running(pid);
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
    for (int tries = 0; tries < BUSY_TRIES; tries++, usleep(RETRY_GAP_US)) {
        struct process_status status;
        if (!read_status(pid, &status))
            return complain(problem, "no such process: %d", pid);
        if (status.state == 'T')
            return complain(problem, "process %d is stopped, so it cannot answer", pid);
        int fd = connect_to_process(&status);
        if (fd >= 0) {
            enum stream_state state = ask(fd, pid, command, reply, problem);
            close(fd);
            if (state != STREAM_BUSY)
                return state == STREAM_WHOLE;
        } else if (fd == -EAGAIN) {
            complain(problem, "process %d has too many clients waiting", pid);
        } else if (tries >= ABSENT_TRIES) {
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

static void insert_pid(pid_t **pids, size_t *count, pid_t pid)
{
    size_t place = 0;
    while (place < *count && (*pids)[place] < pid)
        place++;
    if (place < *count && (*pids)[place] == pid)
        return;
    *pids = must(reallocarray(*pids, *count + 1, sizeof pid));
    memmove(*pids + place + 1, *pids + place, (*count - place) * sizeof pid);
    (*pids)[place] = pid;
    ++*count;
}

size_t control_list(pid_t **pids)
{
    FILE *table = fopen("/proc/net/unix", "re");
    if (table == NULL)
        fail(EXIT_ERROR, "cannot read /proc/net/unix: %s", strerror(errno));
    *pids = NULL;
    size_t count = 0;
    char name[NAME_MAX];
    while (next_name(table, GL_SOCKET_PREFIX, name)) {
        pid_t pid = 0;
        int fd = connect_to(name, &pid);
        if (fd < 0)
            continue;
        close(fd);
        struct process_status status;
        if (read_status(pid, &status) &&
            status.inner_pid == strtol(name + strlen(GL_SOCKET_PREFIX), NULL, 10))
            insert_pid(pids, &count, pid);
    }
    fclose(table);
    return count;
}
