#include "scan/os/proc.h"

#include "scan/os/service.h"
#include "scan/os/text.h"

#include <fcntl.h>
#include <string.h>

static const char *const names[GL_PROC_FILES] = {
    "stat", "maps", "smaps", "pagemap", "mem", [GL_PROC_STATUS] = "status",
};

static int descriptors_plus_one[GL_PROC_FILES];

struct gl_proc_path gl_proc_thread_directory(void)
{
    struct gl_proc_path path = {"/proc/"};
    size_t length = strlen(path.text);
    /* The link has the right ids even in the /proc of another pid namespace. Since Linux 3.17. */
    if (gl_sys(SYS_readlinkat, AT_FDCWD, "/proc/thread-self", path.text + length,
               sizeof path.text - length - 1) < 0)
        gl_format(path.text, sizeof path.text, "/proc/self/task/%ld", gl_sys(SYS_gettid));
    return path;
}

struct gl_proc_path gl_proc_thread_path(const char *format, ...)
{
    struct gl_proc_path path = gl_proc_thread_directory();
    size_t length = strlen(path.text);
    path.text[length++] = '/';
    va_list arguments;
    va_start(arguments, format);
    gl_vformat(path.text + length, sizeof path.text - length, format, arguments);
    va_end(arguments);
    return path;
}

static int open_file(enum gl_proc_file file)
{
    if (file == GL_PROC_LEADER_STAT)
        return gl_open("/proc/self/stat", O_RDONLY);
    return gl_open(gl_proc_thread_path("%s", names[file]).text, O_RDONLY);
}

int gl_proc_fd(enum gl_proc_file file)
{
    return descriptors_plus_one[file] - 1;
}

void gl_proc_open(void)
{
    for (unsigned file = 0; file < GL_PROC_FILES; file++) {
        int fd = gl_proc_fd(file) < 0 ? open_file(file) : -1;
        if (fd >= 0)
            descriptors_plus_one[file] = fd + 1;
    }
}

void gl_proc_close(void)
{
    for (unsigned file = 0; file < GL_PROC_FILES; file++)
        gl_close(&(int){gl_proc_fd(file)});
    gl_proc_forget();
}

void gl_proc_forget(void)
{
    memset(descriptors_plus_one, 0, sizeof descriptors_plus_one);
}

static void try_opening(void *opened)
{
    int fd = gl_on_service_thread() ? open_file(GL_PROC_MAPS) : -1;
    *(bool *)opened = fd >= 0;
    gl_close(&fd);
}

bool gl_proc_is_in_reach(void)
{
    bool opened = false;
    gl_with_private_descriptors(try_opening, &opened);
    return opened;
}

const char *gl_proc_stat_field(const char *line, unsigned number)
{
    const char *at = strrchr(line, ')'); /* the name before it may hold anything */
    for (unsigned field = 2; at && field < number; field++)
        at = strchr(at + 1, ' ');
    return at ? at + 1 : "";
}

size_t gl_proc_thread_count(void)
{
    return gl_proc_stat_number(GL_STAT_THREADS);
}

void gl_proc_read(enum gl_proc_file file, char *text, size_t size)
{
    long length = gl_sys(SYS_pread64, gl_proc_fd(file), text, size - 1, 0);
    text[length > 0 ? length : 0] = '\0';
}

uint64_t gl_proc_stat_number(enum gl_stat_field number)
{
    char line[512];
    gl_proc_read(GL_PROC_STAT, line, sizeof line);
    const char *field = gl_proc_stat_field(line, number);
    return gl_read_number(&field, 10);
}

static uint64_t status_number(const char *text, const char *key)
{
    const char *at = strstr(text, key);
    if (!at)
        return 0;
    at += strcspn(at, "0123456789");
    return gl_read_number(&at, 10);
}

long gl_proc_pinned_kib(void)
{
    char text[4 * GL_PAGE]; /* the list of groups comes first */
    gl_proc_read(GL_PROC_STATUS, text, sizeof text);
    /* A kernel that pins nothing has no line for that. */
    return strstr(text, "\nVmRSS:") ? (long)status_number(text, "\nVmPin:") : -1;
}

uint64_t gl_proc_filter_count(void)
{
    char text[4 * GL_PAGE];
    gl_proc_read(GL_PROC_STATUS, text, sizeof text);
    uint64_t count = status_number(text, "\nSeccomp_filters:");
    return count ? count : status_number(text, "\nSeccomp:") != 0;
}

uint64_t gl_proc_descriptor_slots(void)
{
    char text[GL_KIB];
    return gl_read_file(gl_proc_thread_path("status").text, text, sizeof text) > 0
               ? status_number(text, "\nFDSize:")
               : 0;
}

bool gl_kernel_is_at_least(unsigned major, unsigned minor)
{
    char release[80];
    const char *at = release;
    if (gl_read_file("/proc/sys/kernel/osrelease", release, sizeof release) <= 0)
        return false;
    uint64_t found = gl_read_number(&at, 10);
    return found > major || (found == major && *at++ == '.' && gl_read_number(&at, 10) >= minor);
}
