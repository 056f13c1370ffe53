/* protocol.h - the control socket.
 *
 * Name       A SOCK_STREAM socket in the abstract namespace, "\0gleaner/PID/NONCE" without a
 *            terminator. PID is getpid() in decimal. NONCE is 16 random hex digits, drawn again in
 *            a forked child and after EADDRINUSE, so nobody can take the name first. Clients find
 *            it in /proc/net/unix, which also lists every process under gleaner.
 * Trust      Anyone can bind a name that looks like this, so the client sends nothing until
 *            SO_PEERCRED shows the pid that it asked for: a thread of the process itself must call
 *            listen(). The server answers root and, while the process is dumpable, its current
 *            uid. Others get GL_ERROR_DENIED at once, and do not count towards the rate limit.
 * Exchange   One request, one stream (format.h), and the server closes. Every refusal is a
 *            stream with a GL_RECORD_ERROR. A client may also connect and close without a request,
 *            to learn the pid. The server sends with MSG_NOSIGNAL.
 * Bounds     A request names no file and is a few bytes long. The limits below keep a slow, silent
 * or eager client from holding up other clients or the program. */
#ifndef GL_PROTOCOL_H
#define GL_PROTOCOL_H

#include "scan/report/format.h"

#define GL_SOCKET_PREFIX "gleaner/"
#define GL_SOCKET_NAME_FORMAT GL_SOCKET_PREFIX "%d/%016lx"

enum {
    GL_PROTOCOL_VERSION = 1,
    GL_CONTROL_BACKLOG = 16,
    GL_REQUEST_TIMEOUT_MS = 1000, /* for the whole request to arrive */
    GL_REPLY_TIMEOUT_MS = 5000,   /* in all, spent waiting for the client to read */
    /* Requests that stop the program get GL_ERROR_BUSY this soon after the end of the last one. */
    GL_REQUEST_GAP_MS = 100,
};

/* Each reply has GL_RECORD_PROCESS, the records named here, and the stacks and modules they use. */
enum gl_command {
    GL_COMMAND_STATS = 1, /* GL_RECORD_STATS */
    GL_COMMAND_COLLECT,   /* GL_RECORD_COLLECTED */
    GL_COMMAND_LEAKS,     /* GL_RECORD_LEAK_TOTALS, GL_RECORD_LEAK */
    GL_COMMAND_HEAP,      /* GL_RECORD_HEAP_TOTALS, GL_RECORD_SITE, GL_RECORD_STEP */
    GL_COMMAND_ALLOCS,    /* GL_RECORD_ALLOC_TOTALS, GL_RECORD_ALLOC */
    GL_COMMAND_EVENTS,    /* GL_RECORD_STATS, whose tails join up to an events document */
};

struct gl_control_request {
    char magic[8];    /* GL_FORMAT_MAGIC */
    uint32_t version; /* GL_PROTOCOL_VERSION */
    uint32_t command; /* enum gl_command */
    /* Optional, in the same write: any number that stands for whoever asks. Their reports are
     * compared with each other. */
    uint64_t viewer;
};

#endif
