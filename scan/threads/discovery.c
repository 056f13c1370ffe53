/* discovery.c - what the kernel can tell about threads, above all those that have no record. */
#include "scan/os/proc.h"
#include "scan/os/service.h"
#include "scan/os/text.h"
#include "scan/threads/private.h"
#include "scan/threads/stop.h"

#include <dirent.h>
#include <fcntl.h>

enum { PID_LIMIT = 1 << 22, PROBES_PER_CALL = 1 << 14 };

static long read_task_file(const struct gl_thread *thread, const char *name, char *text,
                           size_t size)
{
    char path[64];
    gl_format(path, sizeof path, "/proc/self/task/%d/%s", thread->tid, name);
    return gl_read_file(path, text, size);
}

/* /proc may be that of another pid namespace, so each id is checked. */
static bool add_record(int tid)
{
    if (gl_thread_find(tid) || gl_is_service(tid) ||
        gl_sys(SYS_tgkill, gl_threads.pid, tid, 0) != 0)
        return false;
    struct gl_thread *thread = gl_thread_for(tid);
    if (thread)
        gl_thread_take_hint(thread);
    return thread != NULL;
}

static bool add_listed(int directory)
{
    _Alignas(struct dirent64) char entries[4096];
    bool found = false;
    for (long length; (length = gl_sys(SYS_getdents64, directory, entries, sizeof entries)) > 0;) {
        for (long at = 0; at < length; at += ((const struct dirent64 *)&entries[at])->d_reclen) {
            const char *name = &entries[at + (long)offsetof(struct dirent64, d_name)];
            int tid = (int)gl_read_number(&name, 10);
            found |= tid && add_record(tid);
        }
    }
    return found;
}

/* In a jail: ids are handed out in order, so a new thread's is near the newest that we know. */
static bool add_by_probing(void)
{
    static int reach;
    int newest = gl_threads.pid;
    GL_FOR_THREADS(thread)
    {
        newest = thread->tid > newest ? thread->tid : newest;
    }
    for (int i = 0; i < PROBES_PER_CALL; i++, reach = (reach + 1) % PID_LIMIT) {
        int tid = (newest + (reach % 2 ? PID_LIMIT - reach / 2 : reach / 2)) % PID_LIMIT;
        if (tid > 0 && add_record(tid)) {
            reach = 0;
            return true;
        }
    }
    return false;
}

bool gl_threads_discover(void)
{
    char link[32] = {0};
    const char *digits = link;
    gl_sys(SYS_readlinkat, AT_FDCWD, "/proc/self", link, sizeof link - 1);
    int directory = gl_read_number(&digits, 10) == (uint64_t)gl_threads.pid
                        ? gl_open("/proc/self/task", O_RDONLY | O_DIRECTORY)
                        : -1;
    bool found = directory >= 0 ? add_listed(directory) : add_by_probing();
    gl_close(&directory);
    return found;
}

bool gl_thread_is_silent(const struct gl_thread *thread)
{
    enum { EXITING = 0x4, KERNEL_WORKER = 0x10 | 0x4000 };
    char line[512];
    if (read_task_file(thread, "stat", line, sizeof line) <= 0) {
        /* Without /proc: a thread that has exited has no robust list, as glibc's always do. */
        void *list = &list;
        gl_sys(SYS_get_robust_list, thread->tid, &list, &(size_t){0});
        return thread->exiting && !list;
    }
    const char *flags = gl_proc_stat_field(line, GL_STAT_FLAGS);
    return *gl_proc_stat_field(line, GL_STAT_STATE) == 'Z' ||
           gl_read_number(&flags, 10) & (EXITING | KERNEL_WORKER);
}

static uintptr_t read_hexadecimal(const char **cursor)
{
    if (strncmp(*cursor, " 0x", 3) == 0)
        *cursor += 3;
    return gl_read_number(cursor, 16);
}

void gl_thread_take_hint(struct gl_thread *thread)
{
    char line[256];
    if (read_task_file(thread, "syscall", line, sizeof line) <= 0 || line[0] < '0' || line[0] > '9')
        return; /* the older hint stays: it only ever matches the very same call */
    const char *cursor = line;
    thread->hint.pc = 0;
    atomic_thread_fence(memory_order_release);
    thread->hint.request.number = (long)gl_read_number(&cursor, 10);
    for (unsigned i = 0; i < GL_SYSCALL_ARGUMENTS; i++)
        thread->hint.request.args[i] = read_hexadecimal(&cursor);
    thread->hint.sp = read_hexadecimal(&cursor);
    atomic_thread_fence(memory_order_release);
    thread->hint.pc = read_hexadecimal(&cursor);
}
