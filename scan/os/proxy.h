/* proxy.h - the one service thread that shares the program's descriptors, and runs tasks on them.
 *
 * Locking  One task at a time, under a lock of rank GL_RANK_PROXY.
 *
 * Invariants
 *   proxy.control   Only a program thread starts or ends it.
 *   proxy.unlocked  A task holds no lock in gl_unread_bytes, where it may be abandoned. */
#ifndef GL_PROXY_H
#define GL_PROXY_H

#include "scan/os/sys.h"

/* service.c calls these. So does a change of the descriptor table, while the other service threads
 * stand by. */
bool gl_proxy_start(void);
void gl_proxy_end(void);

/* From now on none is started: it would keep open what one of several tables has closed. */
void gl_proxy_forbid(void);

bool gl_on_proxy(void);

/* Runs `task` where the program's descriptors are visible, and waits for it: on the proxy when
 * called from a service thread, else directly. Returns false if there is no proxy, or if it is
 * stalled in gl_unread_bytes. */
bool gl_with_program_descriptors(void (*task)(void *), void *argument);

/* FIONREAD, or -errno. On a pipe that can stall (pipe_stall.h). A task on the proxy is then
 * abandoned and never returns from here. */
long gl_unread_bytes(int fd);

/* In a forked child, where the thread does not exist. */
void gl_proxy_forget(void);

#endif
