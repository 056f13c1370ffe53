#include "scan/park/store.h"

#include "scan/options/options.h"
#include "scan/os/own.h"
#include "scan/os/text.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/statfs.h>

/* What stays free: this share of the file system, or this much if that is less. */
enum { FREE_SHARE = 10 };
#define ENOUGH_FREE (4096 * GL_MIB)

struct gl_store_file {
    size_t bytes;
    _Atomic size_t holders; /* raised first and lowered last, since a fork may come in between */
};

static const char disk_full[] = "the store's disk is nearly full";

static const char *reason_for(long error, const char *otherwise)
{
    switch (-error) {
    case ENOENT:
        return "the store's directory does not exist";
    case ENOTDIR:
        return "the store is not a directory";
    case EACCES:
    case EPERM:
    case EROFS:
        return "the store's directory is not writable";
    case ENOSPC:
    case EDQUOT:
        return disk_full;
    case EFBIG:
        return "the store would pass the limit on file size";
    default:
        return otherwise;
    }
}

static int create_file(const char *directory)
{
    const int flags = O_RDWR | O_EXCL | O_CLOEXEC;
    int fd = (int)gl_sys(SYS_openat, AT_FDCWD, directory, flags | O_TMPFILE, 0600);
    if (fd != -EOPNOTSUPP && fd != -EISDIR)
        return fd;
    /* NFS, and overlayfs before Linux 6.10: the file has a name for a moment, while it is empty. */
    char path[2 * GL_PATH_MAX + 64];
    gl_format(path, sizeof path, "%s/gleaner-%ld-%lx", directory, gl_sys(SYS_getpid), gl_now_ns());
    fd = (int)gl_sys(SYS_openat, AT_FDCWD, path, flags | O_CREAT, 0600);
    long unlinked = fd < 0 ? 0 : gl_sys(SYS_unlinkat, AT_FDCWD, path, 0);
    if (unlinked < 0)
        gl_close(&fd);
    return unlinked < 0 ? (int)unlinked : fd;
}

static const char *measure_room(int fd, bool may_be_memory, uint64_t *room_bytes)
{
    struct statfs disk = {0};
    if (gl_sys(SYS_fstatfs, fd, &disk) < 0)
        return "the store's file system cannot be examined";
    if (!may_be_memory && (disk.f_type == TMPFS_MAGIC || disk.f_type == RAMFS_MAGIC))
        return "the store's directory is in memory, not on a disk";
    size_t block = (size_t)disk.f_frsize;
    *room_bytes =
        gl_excess(disk.f_bavail * block, gl_min(disk.f_blocks / FREE_SHARE * block, ENOUGH_FREE));
    return *room_bytes ? NULL : disk_full;
}

static uint64_t largest_offset(void)
{
    struct rlimit limit = {0}; /* writing beyond it raises SIGXFSZ, so unknown counts as none */
    gl_sys(SYS_getrlimit, RLIMIT_FSIZE, &limit);
    return limit.rlim_cur;
}

static const char *open_file(const char *directory, bool may_be_memory, int *fd,
                             uint64_t *room_bytes)
{
    *fd = create_file(directory);
    if (*fd < 0)
        return reason_for(*fd, "no file can be made in the store's directory");
    const char *fault = measure_room(*fd, may_be_memory, room_bytes);
    long mapped = gl_sys(SYS_mmap, NULL, GL_PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE, *fd, 0);
    if (mapped >= 0)
        gl_sys(SYS_munmap, mapped, GL_PAGE);
    else if (!fault)
        fault = "files in the store's directory cannot be mapped";
    if (fault)
        gl_close(fd);
    return fault;
}

const char *gl_store_probe(const char *directory, uint64_t *room_bytes)
{
    int fd;
    const char *fault = open_file(directory, false, &fd, room_bytes);
    gl_close(&fd);
    if (fault)
        return fault;
    *room_bytes = gl_min(*room_bytes, largest_offset());
    return *room_bytes < GL_MIB && *room_bytes == largest_offset() ? reason_for(-EFBIG, NULL)
                                                                   : NULL;
}

static void let_go(struct gl_store *store, struct gl_store_file *file)
{
    if (!file || --file->holders)
        return;
    store->bytes -= file->bytes;
    gl_own_free(file, sizeof *file);
}

const char *gl_store_open(struct gl_store *store)
{
    int fd;
    uint64_t room_bytes;
    const char *fault = open_file(store->directory, store->may_be_memory, &fd, &room_bytes);
    if (fault)
        return fault;
    struct gl_store_file *file = gl_own_alloc(sizeof *file);
    if (!file) {
        gl_close(&fd);
        return "there is no memory to work with";
    }
    gl_store_close(store);
    gl_chunks_include(store->chunks, GL_CHUNKS_STORED, gl_chunks_range(store->chunks), false);
    file->holders = 1;
    store->fd = fd;
    store->file_size = 0;
    store->current = file;
    return NULL;
}

void gl_store_close(struct gl_store *store)
{
    if (store->current)
        gl_close(&store->fd);
    gl_store_forget(store);
}

void gl_store_forget(struct gl_store *store)
{
    let_go(store, atomic_exchange(&store->current, NULL));
}

static size_t offset_of(const struct gl_store *store, uintptr_t address)
{
    return address - store->chunks->space.base;
}

const char *gl_store_admit(struct gl_store *store, uintptr_t end, size_t bytes)
{
    uint64_t room_bytes = 0;
    const char *fault = measure_room(store->fd, store->may_be_memory, &room_bytes);
    if (fault || bytes > room_bytes)
        return fault ? fault : disk_full;
    if (store->bytes + bytes > store->limit_bytes)
        return "the store has reached store_limit";
    size_t size = offset_of(store, end);
    long result = size > largest_offset() ? -EFBIG : 0;
    if (result == 0 && size > store->file_size &&
        (result = gl_sys(SYS_ftruncate, store->fd, size)) == 0)
        store->file_size = size;
    return result < 0 ? reason_for(result, "the store cannot be written") : NULL;
}

const char *gl_store_write(struct gl_store *store, struct gl_range pages, const void *contents)
{
    for (uintptr_t at = pages.start; at < pages.end;) {
        long written = gl_sys(SYS_pwrite64, store->fd, (const char *)contents + (at - pages.start),
                              pages.end - at, offset_of(store, at));
        if (written <= 0 && written != -EINTR)
            return reason_for(written, "the store cannot be written");
        at += written > 0 ? (size_t)written : 0;
    }
    return NULL;
}

const char *gl_store_flush(struct gl_store *store, size_t bytes)
{
    long result = bytes ? gl_sys(SYS_fdatasync, store->fd) : 0;
    gl_sys(SYS_fadvise64, store->fd, 0, 0, POSIX_FADV_DONTNEED);
    if (result < 0)
        return reason_for(result, "the store cannot be written");
    store->current->bytes += bytes;
    store->bytes += bytes;
    return NULL;
}

/* Without a reservation, or fork would fail once a mapping has outgrown the machine's memory.
 * Without readahead, so that a page is present only if something touched it. */
bool gl_store_map(const struct gl_store *store, struct gl_range pages)
{
    size_t bytes = pages.end - pages.start;
    if (gl_sys(SYS_mmap, pages.start, bytes, PROT_READ | PROT_WRITE,
               MAP_PRIVATE | MAP_FIXED | MAP_NORESERVE, store->fd,
               offset_of(store, pages.start)) < 0)
        return false;
    gl_sys(SYS_madvise, pages.start, bytes, MADV_RANDOM);
    return true;
}

void gl_store_hold(struct gl_store *store, struct gl_span *span)
{
    if (span->file)
        return;
    store->current->holders++;
    span->file = store->current;
}

void gl_store_release(struct gl_store *store, struct gl_span *span)
{
    struct gl_store_file *file = span->file;
    span->file = NULL;
    let_go(store, file);
}
