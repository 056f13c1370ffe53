/* control_socket.h - the control socket (scan/report/protocol.h). Started and stopped through
 * hunt.h. */
#ifndef GL_CONTROL_SOCKET_H
#define GL_CONTROL_SOCKET_H

/* The child has neither the server's thread nor its descriptors. */
void gl_server_after_fork(void);

#endif
