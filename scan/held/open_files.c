#include "scan/held/open_files.h"

#include "scan/os/own.h"
#include "scan/os/proc.h"
#include "scan/os/text.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

enum { SMALLEST_TABLE = 64, LARGE_TABLE = 1 << 20 };

static struct gl_file describe(unsigned mode, uint64_t device, uint64_t inode)
{
    uint64_t id = (gl_hash_pair(device, 0) + inode) << 8 >> 8;
    switch (mode & S_IFMT) {
    case 0:
        return (struct gl_file){GL_FILE_ANONYMOUS, inode};
    case S_IFIFO:
        return (struct gl_file){GL_FILE_PIPE, id};
    case S_IFSOCK:
        return (struct gl_file){GL_FILE_SOCKET, id};
    case S_IFREG:
        return (struct gl_file){GL_FILE_REGULAR, id};
    default:
        return (struct gl_file){GL_FILE_OTHER, id};
    }
}

struct gl_file gl_file_identify_local(int fd)
{
    struct stat full;
    long result = gl_sys(SYS_fstat, fd, &full);
    if (result < 0)
        return (struct gl_file){result == -EBADF ? GL_FILE_CLOSED : GL_FILE_UNKNOWN, 0};
    return describe(full.st_mode, (uint64_t)major(full.st_dev) << 32 | minor(full.st_dev),
                    full.st_ino);
}

struct gl_file gl_file_identify(int fd)
{
    /* Unlike fstat, this neither flushes to a network file system nor waits for its server. */
    struct statx brief;
    long result = fd < 0 ? -EBADF
                         : gl_sys(SYS_statx, fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC,
                                  STATX_TYPE | STATX_INO, &brief);
    if (result == 0)
        return describe(brief.stx_mode, (uint64_t)brief.stx_dev_major << 32 | brief.stx_dev_minor,
                        brief.stx_ino);
    return result == -EBADF ? (struct gl_file){GL_FILE_CLOSED, 0} : gl_file_identify_local(fd);
}

enum gl_file_type gl_file_anonymous_type(int fd)
{
    char target[32] = {0};
    struct gl_proc_path path = gl_proc_thread_path("fd/%d", fd);
    if (gl_sys(SYS_readlinkat, AT_FDCWD, path.text, target, sizeof target - 1) < 0)
        return GL_FILE_ANONYMOUS;
    if (!strcmp(target, "anon_inode:[eventpoll]"))
        return GL_FILE_EPOLL;
    if (!strcmp(target, "anon_inode:[eventfd]"))
        return GL_FILE_EVENTFD;
    return strcmp(target, "anon_inode:[io_uring]") ? GL_FILE_OTHER : GL_FILE_RING;
}

bool gl_file_is(int fd, enum gl_file_type type, uint64_t id)
{
    struct gl_file file = gl_file_identify(fd);
    return file.type == type && file.id == id;
}

int gl_socket_option(int fd, int name, int fallback)
{
    int value = fallback;
    gl_sys(SYS_getsockopt, fd, SOL_SOCKET, name, &value, &(socklen_t){sizeof value});
    return value;
}

bool gl_socket_is_local(int fd)
{
    return gl_socket_option(fd, SO_DOMAIN, AF_UNIX) == AF_UNIX; /* also if it was just closed */
}

static bool has_no_name(int fd, long call)
{
    struct sockaddr address;
    socklen_t size = sizeof address;
    return gl_sys(call, fd, &address, &size) == 0 && size == sizeof address.sa_family;
}

bool gl_socket_is_stream_pair(int fd)
{
    return has_no_name(fd, SYS_getsockname) && has_no_name(fd, SYS_getpeername) &&
           gl_socket_option(fd, SO_TYPE, 0) == SOCK_STREAM;
}

/* select rejects a closed descriptor inside the table, and ignores one beyond it. */
static bool table_includes(size_t fd)
{
    if (gl_sys(SYS_fcntl, fd, F_GETFD) != -EBADF)
        return true;
    size_t bytes = fd / 8 + sizeof(uint64_t);
    uint8_t small[256] = {0}; /* so that a usual table is measured even when memory has run out */
    uint8_t *set = bytes <= sizeof small ? small : gl_own_alloc(bytes);
    if (!set)
        return true;
    set[fd / 8] = (uint8_t)(1 << fd % 8);
    long result = gl_sys(SYS_pselect6, fd + 1, NULL, NULL, set, &(struct timespec){0}, NULL);
    gl_own_free(set == small ? NULL : set, bytes);
    return result != 0;
}

/* Listing /proc/PID/fd would need /proc and a descriptor, and takes longer. */
static size_t table_size(void)
{
    size_t size = SMALLEST_TABLE;
    while (size < LARGE_TABLE && table_includes(size))
        size *= 2;
    return size;
}

static void count_descriptor(struct gl_open_files *files, int fd)
{
    struct gl_file file = gl_file_identify(fd);
    files->cost++;
    if (file.type == GL_FILE_ANONYMOUS) {
        file.type = gl_file_anonymous_type(fd);
        if (file.type == GL_FILE_EPOLL || file.type == GL_FILE_EVENTFD)
            file.id = (uint64_t)fd;
        files->cost += 4;
    }
    if (file.type == GL_FILE_UNKNOWN)
        files->complete = false;
    if (file.type == GL_FILE_CLOSED || file.type == GL_FILE_UNKNOWN || file.type == GL_FILE_OTHER)
        return;
    struct gl_open_file *entry = gl_table_add(&files->entries, (struct gl_key){file.type, file.id});
    if (!entry) {
        files->complete = false;
        return;
    }
    long access = file.type == GL_FILE_PIPE ? gl_sys(SYS_fcntl, fd, F_GETFL) & O_ACCMODE : O_RDWR;
    if (access != O_WRONLY || !entry->readable)
        entry->fd = fd;
    entry->readable |= access != O_WRONLY;
    entry->writable |= access != O_RDONLY;
}

void gl_open_files_list(struct gl_open_files *files, bool twice)
{
    *files = (struct gl_open_files){.entries = {.item_size = sizeof(struct gl_open_file)},
                                    .complete = true};
    for (int fd = 0, end = (int)table_size(); fd < end; fd++)
        count_descriptor(files, fd);
    for (int fd = twice ? (int)table_size() : 0; fd-- > 0;)
        count_descriptor(files, fd);
}

const struct gl_open_file *gl_open_files_next(const struct gl_open_files *files,
                                              enum gl_file_type type, size_t *cursor)
{
    const struct gl_open_file *entry;
    while ((entry = gl_table_next(&files->entries, cursor)) && entry->key.first != type)
        continue;
    return entry;
}
