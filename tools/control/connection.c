#include "tools/control/connection.h"

#include "scan/report/protocol.h"
#include "tools/io/terminal.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <signal.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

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
 * descriptor, or -errno. */
static int connect_here(const char *name)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    size_t length = strlen(name);
    memcpy(address.sun_path + 1, name, length);
    socklen_t size = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + length);
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd >= 0 && connect(fd, (struct sockaddr *)&address, size) == 0)
        return fd;
    int error = errno;
    if (fd >= 0)
        close(fd);
    return -error;
}

static bool shares_namespace(pid_t pid, const char *kind)
{
    uint64_t theirs = process_file_id(pid, kind);
    return theirs == 0 || theirs == process_file_id(getpid(), kind);
}

/* In a child, since there is no way back from a user namespace. Its owner may enter it and then its
 * network. Root becomes its root, or the process would see an unknown user. */
static int connect_inside(FILE *users, FILE *network, const char *name, int place)
{
    if (users != NULL && setns(fileno(users), CLONE_NEWUSER) == 0)
        syscall(SYS_setresuid, 0, 0, 0);
    if (network != NULL && setns(fileno(network), CLONE_NEWNET) != 0)
        return EPERM;
    int fd = connect_here(name);
    if (fd < 0)
        return -fd;
    int error = dup3(fd, place, O_CLOEXEC) < 0 ? errno : 0;
    close(fd);
    return error;
}

static FILE *namespace_if_other(pid_t pid, const char *kind)
{
    return shares_namespace(pid, kind) ? NULL : process_open(pid, kind);
}

/* As a process would that is in the namespaces of `pid`. */
static int connect_beside(pid_t pid, const char *name)
{
    FILE *users = namespace_if_other(pid, "ns/user"), *network = namespace_if_other(pid, "ns/net");
    if (users == NULL && network == NULL)
        return connect_here(name);
    int place = open("/dev/null", O_RDONLY | O_CLOEXEC), status = -1;
    /* It shares the descriptors, and sends no SIGCHLD, which may be ignored. */
    long child = place >= 0 ? syscall(SYS_clone, CLONE_FILES, 0, 0, 0, 0) : -1;
    if (child == 0)
        _exit(connect_inside(users, network, name, place));
    if (child > 0)
        waitpid((pid_t)child, &status, __WALL);
    if (users != NULL)
        fclose(users);
    if (network != NULL)
        fclose(network);
    if (status == 0)
        return place;
    if (place >= 0)
        close(place);
    return WIFEXITED(status) ? -WEXITSTATUS(status) : -ENOENT;
}

static pid_t listener_of(int fd)
{
    struct ucred peer = {0};
    socklen_t size = sizeof peer;
    getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size);
    return peer.pid;
}

/* Looks in the network namespace of `resident`. */
static int search(pid_t resident, const struct process *process)
{
    FILE *table = process_open(resident, "net/unix");
    if (table == NULL)
        return -ENOENT;
    char prefix[32];
    char name[NAME_MAX];
    snprintf(prefix, sizeof prefix, GL_SOCKET_PREFIX "%d/", process->inner_pid);
    int result = -ENOENT;
    while (result < 0 && next_name(table, prefix, name)) {
        int fd = connect_beside(resident, name);
        if (fd == -ECONNREFUSED && process_file_id(resident, "ns/net") == 0)
            fd = -EPERM; /* it is listed there, and not here */
        if (fd == -EAGAIN || fd == -EPERM || (fd >= 0 && listener_of(fd) == process->pid))
            result = fd;
        else if (fd >= 0)
            close(fd);
    }
    fclose(table);
    return result;
}

/* Once its main thread has left, a process's own /proc shows no network. */
int connection_open(const struct process *process)
{
    int result = search(process->pid, process);
    return result == -ENOENT ? search(getpid(), process) : result;
}

static void add_listeners(pid_t resident, pid_t **pids, size_t *count)
{
    FILE *table = process_open(resident, "net/unix");
    char name[NAME_MAX];
    while (table != NULL && next_name(table, GL_SOCKET_PREFIX, name)) {
        int fd = connect_beside(resident, name);
        if (fd < 0)
            continue;
        struct process process;
        if (process_read(listener_of(fd), &process) &&
            process.inner_pid == strtol(name + strlen(GL_SOCKET_PREFIX), NULL, 10)) {
            *pids = must(reallocarray(*pids, *count + 1, sizeof **pids));
            (*pids)[(*count)++] = process.pid;
        }
        close(fd);
    }
    if (table != NULL)
        fclose(table);
}

static int compare_pids(const void *a, const void *b)
{
    return *(const pid_t *)a - *(const pid_t *)b;
}

size_t control_list(pid_t **pids)
{
    struct process *all = NULL;
    size_t all_count = process_list(&all), count = 0, network_count = 1;
    uint64_t *networks = must(calloc(all_count + 1, sizeof *networks));
    networks[0] = process_file_id(getpid(), "ns/net");
    *pids = must(calloc(1, sizeof **pids));
    add_listeners(getpid(), pids, &count);
    for (size_t i = 0; i < all_count; i++) {
        uint64_t network = process_file_id(all[i].pid, "ns/net");
        size_t known = 0;
        while (known < network_count && networks[known] != network)
            known++;
        if (network != 0 && known == network_count) {
            networks[network_count++] = network;
            add_listeners(all[i].pid, pids, &count);
        }
    }
    free(networks);
    free(all);
    qsort(*pids, count, sizeof **pids, compare_pids);
    size_t kept = 0;
    for (size_t i = 0; i < count; i++)
        if (kept == 0 || (*pids)[kept - 1] != (*pids)[i])
            (*pids)[kept++] = (*pids)[i];
    return kept;
}
