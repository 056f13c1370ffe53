/* proc.h - this process's files under /proc, kept open across chroot and setuid.
 *
 * They belong to the thread that runs the cycle, and its helpers. No directory is kept open, since
 * that would lead out of a jail. */
#ifndef GL_PROC_H
#define GL_PROC_H

#include "scan/os/sys.h"

enum gl_proc_file {
    GL_PROC_STAT,
    GL_PROC_MAPS,
    GL_PROC_SMAPS,
    GL_PROC_PAGEMAP,
    GL_PROC_MEM,
    GL_PROC_LEADER_STAT,
    GL_PROC_STATUS,
    GL_PROC_FILES
};

struct gl_proc_path {
    char text[64];
};

/* The caller's own directory, and a file in it. Those of /proc/self go empty when the main thread
 * exits. */
struct gl_proc_path gl_proc_thread_directory(void);
struct gl_proc_path gl_proc_thread_path(const char *format, ...)
    __attribute__((format(printf, 1, 2)));

/* Opens those that are not open yet. */
void gl_proc_open(void);
void gl_proc_close(void);

/* Where the descriptors do not exist: after fork, or once their table is gone. */
void gl_proc_forget(void);

/* From a program thread: whether a service thread that it started now could open them. */
bool gl_proc_is_in_reach(void);

/* -1 if the file is not to be had. */
int gl_proc_fd(enum gl_proc_file file);

/* The start of the file, terminated; empty if it is not to be had. */
void gl_proc_read(enum gl_proc_file file, char *text, size_t size);

/* Field `number` of a `stat` line, counting from 1 as proc(5) does; from 3 on. */
const char *gl_proc_stat_field(const char *line, unsigned number);

enum gl_stat_field {
    GL_STAT_STATE = 3,
    GL_STAT_FLAGS = 9,
    GL_STAT_THREADS = 20,
    GL_STAT_MAPPED_BYTES = 23,
    GL_STAT_RESIDENT_PAGES = 24,
    GL_STAT_EXIT_STATUS = 52,
};

/* 0 if unknown. */
uint64_t gl_proc_stat_number(enum gl_stat_field number);

/* All threads, the collector's included; 0 if unknown. */
size_t gl_proc_thread_count(void);

/* What devices or an io_uring have pinned for long; -1 if unknown. */
long gl_proc_pinned_kib(void);

/* The seccomp filters of the thread that opened the files. Before Linux 5.9, at most 1. */
uint64_t gl_proc_filter_count(void);

/* The size of the caller's descriptor table; 0 if unknown. Opens a file (see gl_read_file). */
uint64_t gl_proc_descriptor_slots(void);

/* False if unknown. Opens a file (see gl_read_file): a seccomp filter might kill for uname. */
bool gl_kernel_is_at_least(unsigned major, unsigned minor);

#endif
