/* service.h - the collector's threads.
 *
 * They are raw clones that glibc does not know of: they can start inside malloc, do not turn on
 * stdio's locking and do not keep the process alive. In exchange they have no TLS. Code on them
 * calls gl_sys and libc's plain memory and string functions, and never anything that sets errno.
 *
 * The first is the proxy (proxy.h), the only one that shares the program's descriptors. The others
 * share one private table, so that the program can neither see nor close what they open.
 *
 * Invariants
 *   service.control  Only a program thread begins, ends or broadcasts to them. */
#ifndef GL_SERVICE_H
#define GL_SERVICE_H

#include "scan/os/sys.h"

/* The same as glibc's, which filters allow. */
#define GL_THREAD_FLAGS                                                                 \
    (CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD | CLONE_SYSVSEM | \
     CLONE_SETTLS | CLONE_PARENT_SETTID | CLONE_CHILD_CLEARTID)

struct gl_service;

/* From a program thread: starts the proxy, and `body` with a new, empty descriptor table. */
bool gl_services_begin(void (*body)(void *), void *argument);

/* From a program thread: waits for that `body` to return, and for all threads to be gone. */
void gl_services_end(void);

/* Starts one that has the caller's descriptor table. Returns NULL on failure. */
struct gl_service *gl_service_start(const char *name, void (*body)(void *), void *argument);
void gl_service_join(struct gl_service *service);

/* Runs `task` where it may open descriptors, and waits for it. A program thread or the proxy starts
 * a short-lived thread with an empty table for that, unless none can or may be started. */
void gl_with_private_descriptors(void (*task)(void *), void *argument);

/* From now on no thread is started: a seccomp filter may kill for it. */
void gl_services_forbid(void);

/* NULL on a program thread. */
struct gl_service *gl_service_self(void);

bool gl_on_service_thread(void);
bool gl_is_service_stack(uintptr_t address);
bool gl_is_service(int tid);
unsigned gl_service_count(void);
uint64_t gl_services_cpu_ns(void);

/* From one program thread at a time: runs `broadcast` in a signal handler on every service thread.
 * Returns whether it returned true on all of them. */
bool gl_services_each(bool (*broadcast)(void));

/* The part of the stop signal's handler that runs on a service thread. */
void gl_service_on_signal(void);

/* In a forked child, where none of the threads exist. */
void gl_services_forget(void);

#endif
