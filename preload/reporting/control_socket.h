/* control_socket.h - the server of the control socket (scan/report/protocol.h).
 *
 * Ownership  One service thread polls every client and never waits for any. Its descriptors are
 *            not the program's.
 * Locking    None.
 * Fork       The child has neither the thread nor the descriptors, and opens its own socket. */
#ifndef GL_CONTROL_SOCKET_H
#define GL_CONTROL_SOCKET_H

/* Both on the collector's thread. Closing joins the server, which may be waiting in gl_collect_now
 * or gl_between_cycles: those must fail, or be served, from then on. */
void gl_control_open(void);
void gl_control_close(void);

void gl_control_after_fork(void);

#endif
