/* open_files.h - what the program's descriptors refer to.
 *
 * All of this runs where those descriptors are visible, opens none, and is async-signal-safe except
 * where it allocates a list. */
#ifndef GL_OPEN_FILES_H
#define GL_OPEN_FILES_H

#include "scan/os/hash_table.h"

enum gl_file_type {
    GL_FILE_CLOSED,
    GL_FILE_UNKNOWN, /* the kernel would not say */
    GL_FILE_OTHER,
    GL_FILE_REGULAR, /* as a POSIX message queue is */
    GL_FILE_PIPE,
    GL_FILE_SOCKET,
    GL_FILE_ANONYMOUS, /* one of the next three, or something else of their family */
    GL_FILE_EPOLL,
    GL_FILE_EVENTFD,
    GL_FILE_RING,
};

struct gl_file {
    enum gl_file_type type;
    uint64_t id; /* of 56 bits: device and inode, or the inode alone for an anonymous file */
};

/* Goes no further than GL_FILE_ANONYMOUS. */
struct gl_file gl_file_identify(int fd);

/* Quicker, but may wait for the server of a network file system. */
struct gl_file gl_file_identify_local(int fd);

bool gl_file_is(int fd, enum gl_file_type type, uint64_t id);

/* Tells the anonymous files apart, if /proc is there. */
enum gl_file_type gl_file_anonymous_type(int fd);

int gl_socket_option(int fd, int name, int fallback);
bool gl_socket_is_local(int fd);
bool gl_socket_is_stream_pair(int fd);

struct gl_open_file {
    struct gl_key key; /* the type, and the id or, where files share an inode, the descriptor */
    int fd;            /* for a pipe, a readable one if there is any */
    bool readable, writable; /* known for pipes */
};

struct gl_open_files {
    struct gl_table entries;
    bool complete;
    size_t cost; /* in system calls */
};

/* If the absence of a file will be relied on, ask for it `twice`: dup and close can move a file
 * past one walk through the table. */
void gl_open_files_list(struct gl_open_files *files, bool twice);

static inline const struct gl_open_file *gl_open_files_find(const struct gl_open_files *files,
                                                            enum gl_file_type type, uint64_t id)
{
    return gl_table_find(&files->entries, (struct gl_key){type, id});
}

/* Returns the next entry of `type`, or NULL. *cursor starts at 0. */
const struct gl_open_file *gl_open_files_next(const struct gl_open_files *files,
                                              enum gl_file_type type, size_t *cursor);

#endif
