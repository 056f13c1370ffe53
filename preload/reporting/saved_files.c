#include "preload/reporting/saved_files.h"

#include "preload/host/host.h"
#include "preload/host/lineage.h"
#include "scan/os/text.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>

#define PREFIX "gleaner-"

struct file {
    uint64_t time_ms, pid, id;
};

struct name {
    char text[80];
};

static struct name name_of(struct file file)
{
    struct name name;
    gl_format(name.text, sizeof name.text, PREFIX "%013lu-%lu-%016lx.raw", file.time_ms, file.pid,
              file.id);
    return name;
}

static uint64_t next_field(const char **at, unsigned base)
{
    *at += **at == '-';
    return gl_read_number(at, base);
}

static bool parse(const char *name, struct file *file)
{
    if (strncmp(name, PREFIX, strlen(PREFIX)) != 0)
        return false;
    const char *at = name + strlen(PREFIX);
    file->time_ms = next_field(&at, 10);
    file->pid = next_field(&at, 10);
    file->id = next_field(&at, 16);
    return strcmp(name, name_of(*file).text) == 0;
}

struct listing {
    size_t count, own_count;
    struct file oldest;
    uint64_t own_times_ms[GL_SAVED_FILES_MAX + 1]; /* rising */
};

static void add(struct listing *listing, struct file file)
{
    if (listing->count++ == 0 || file.time_ms < listing->oldest.time_ms)
        listing->oldest = file;
    if (file.id != gl_lineage.id || listing->own_count == GL_COUNT(listing->own_times_ms))
        return;
    uint64_t *place = listing->own_times_ms + listing->own_count++;
    for (; place > listing->own_times_ms && place[-1] > file.time_ms; place--)
        *place = place[-1];
    *place = file.time_ms;
}

static void list(int directory, struct listing *listing)
{
    _Alignas(struct dirent64) char entries[4096];
    listing->count = listing->own_count = 0;
    gl_sys(SYS_lseek, directory, 0, SEEK_SET);
    for (long size; (size = gl_sys(SYS_getdents64, directory, entries, sizeof entries)) > 0;) {
        for (long at = 0; at < size; at += ((const struct dirent64 *)&entries[at])->d_reclen) {
            struct file file;
            if (parse(&entries[at + (long)offsetof(struct dirent64, d_name)], &file))
                add(listing, file);
        }
    }
}

/* The one whose loss leaves the smallest gap for its age. So the first and the last stay, and
 * reports lie closer together the more recent they are. */
static uint64_t least_missed(const uint64_t *times_ms, size_t count)
{
    size_t chosen = 1;
    double least = 2;
    for (size_t i = 1; i + 1 < count; i++) {
        double gap = (double)(times_ms[i + 1] - times_ms[i - 1]) /
                     (double)(times_ms[count - 1] - times_ms[i - 1]);
        if (gap < least) {
            least = gap;
            chosen = i;
        }
    }
    return times_ms[chosen];
}

static void thin_out(int directory, struct file own)
{
    static struct listing listing;
    struct file surplus;
    do {
        list(directory, &listing);
        if (listing.own_count > gl_options.save_keep) {
            surplus = own;
            surplus.time_ms = least_missed(listing.own_times_ms, listing.own_count);
        } else if (listing.count > GL_SAVED_FILES_MAX) {
            surplus = listing.oldest;
        } else {
            return;
        }
    } while (gl_sys(SYS_unlinkat, directory, name_of(surplus).text, 0) == 0);
}

static const char *cause_of(int error)
{
    if (error == EACCES || error == EPERM || error == EROFS)
        return "the process may not write there";
    return error == ENOENT || error == ENOTDIR ? "there is no such directory"
                                               : "the file cannot be written";
}

const char *gl_saved_files_add(const char *directory, struct gl_reply reply)
{
    struct file own = {gl_clock_ns(CLOCK_REALTIME) / GL_MS, (uint64_t)gl_sys(SYS_getpid),
                       gl_lineage.id};
    int folder = gl_open(directory, O_RDONLY | O_DIRECTORY);
    int file = folder < 0 ? folder
                          : (int)gl_sys(SYS_openat, folder, name_of(own).text,
                                        O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    bool written = file >= 0 && gl_reply_copy(reply, file);
    const char *problem = written ? NULL : cause_of(file < 0 ? -file : EIO);
    if (written)
        thin_out(folder, own);
    else if (file >= 0)
        gl_sys(SYS_unlinkat, folder, name_of(own).text, 0);
    gl_close(&file);
    gl_close(&folder);
    return problem;
}
