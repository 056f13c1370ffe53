#include "preload/reporting/control_socket.h"

#include "preload/host/host.h"
#include "preload/reporting/replies.h"
#include "scan/os/log.h"
#include "scan/os/service.h"
#include "scan/os/text.h"
#include "scan/report/writer.h"

#include <errno.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/un.h>

enum { MOST_CLIENTS = 16, BIND_TRIES = 8, DUMPABLE_BY_USER = 1, OVERFLOW_UID = 65534 };
#define ACCEPT_GAP_NS GL_MS /* so that a flood of connections takes little of a core */

struct client {
    int socket;  /* -1 in a free place */
    int reply;   /* -1 until the request is complete */
    size_t done; /* bytes received, and then bytes sent */
    uint64_t deadline_ns;
    struct gl_control_request request;
};

static struct {
    struct gl_service *thread;
    int listener;
    int quit;               /* an eventfd that tells the thread to leave */
    uint64_t busy_until_ns; /* until then, requests that would stop the program are refused */
    struct client clients[MOST_CLIENTS];
} server;

static void dismiss(struct client *client)
{
    /* Closing with unread bytes would end the client's reading with an error. */
    char unread[4096];
    gl_sys(SYS_shutdown, client->socket, SHUT_RD);
    while (gl_sys(SYS_read, client->socket, unread, sizeof unread) > 0)
        continue;
    gl_close(&client->socket);
    gl_close(&client->reply);
}

static void refuse(struct client *client, enum gl_error_code error, const char *reason)
{
    char stream[GL_REFUSAL_MAX];
    size_t size = gl_compose_refusal(stream, error, reason);
    gl_sys(SYS_sendto, client->socket, stream, size, MSG_NOSIGNAL);
    dismiss(client);
}

/* In a user namespace, every user from outside appears as the overflow uid. */
static bool all_users_are_mapped(void)
{
    char map[128];
    const char *cursor = map;
    if (gl_read_file("/proc/self/uid_map", map, sizeof map) <= 0)
        return false;
    gl_read_number(&cursor, 10);
    gl_read_number(&cursor, 10);
    return gl_read_number(&cursor, 10) == UINT32_MAX;
}

static bool is_trusted(int socket)
{
    struct ucred peer;
    socklen_t size = sizeof peer;
    if (gl_sys(SYS_getsockopt, socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0)
        return false;
    return peer.uid == 0 || (peer.uid == gl_sys(SYS_geteuid) &&
                             gl_sys(SYS_prctl, PR_GET_DUMPABLE) == DUMPABLE_BY_USER &&
                             (peer.uid != OVERFLOW_UID || all_users_are_mapped()));
}

/* A free place, or that of the client that has been silent longest. */
static struct client *make_place(void)
{
    struct client *silent = NULL;
    for (struct client *client = server.clients; client < server.clients + MOST_CLIENTS; client++) {
        if (client->socket < 0)
            return client;
        if (client->reply < 0 && (!silent || client->deadline_ns < silent->deadline_ns))
            silent = client;
    }
    if (silent)
        refuse(silent, GL_ERROR_BUSY, "too many clients");
    return silent;
}

static void admit(void)
{
    struct client client = {
        .socket = (int)gl_sys(SYS_accept4, server.listener, NULL, NULL, SOCK_NONBLOCK),
        .reply = -1,
        .deadline_ns = gl_now_ns() + GL_REQUEST_TIMEOUT_MS * GL_MS,
    };
    struct client *place = NULL;
    if (client.socket >= 0 && !is_trusted(client.socket))
        refuse(&client, GL_ERROR_DENIED, "only root and the process's own user may control it");
    else if (client.socket >= 0 && !(place = make_place()))
        refuse(&client, GL_ERROR_BUSY, "too many clients");
    if (place)
        *place = client;
    gl_sleep_ns(ACCEPT_GAP_NS);
}

static const char *fault_in(const struct gl_control_request *request)
{
    if (memcmp(request->magic, GL_FORMAT_MAGIC, sizeof request->magic) != 0)
        return "this is not a request of gleaner's";
    if (request->version != GL_PROTOCOL_VERSION)
        return "the request is of another version of the protocol";
    if (request->command < GL_COMMAND_STATS || request->command > GL_COMMAND_EVENTS)
        return "the request has an unknown command";
    return NULL;
}

static void answer(struct client *client)
{
    const char *fault = fault_in(&client->request);
    bool heavy = client->request.command != GL_COMMAND_STATS;
    uint64_t start_ns = gl_now_ns();
    if (fault || (heavy && start_ns < server.busy_until_ns)) {
        refuse(client, fault ? GL_ERROR_BAD_REQUEST : GL_ERROR_BUSY,
               fault ? fault : "the last request has only just ended");
        return;
    }
    struct gl_reply reply = gl_reply_to(client->request.command, client->request.viewer);
    uint64_t end_ns = gl_now_ns();
    if (heavy)
        server.busy_until_ns = end_ns + GL_REQUEST_GAP_MS * GL_MS;
    for (size_t i = 0; i < MOST_CLIENTS; i++)
        server.clients[i].deadline_ns += end_ns - start_ns; /* the delay was not theirs */
    client->reply = reply.fd;
    client->done = 0;
    client->deadline_ns = end_ns + GL_REPLY_TIMEOUT_MS * GL_MS;
    if (reply.fd < 0)
        refuse(client, reply.error, reply.reason);
}

static void receive(struct client *client)
{
    long size = gl_sys(SYS_read, client->socket, (char *)&client->request + client->done,
                       sizeof client->request - client->done);
    if (size == -EAGAIN)
        return;
    if (size <= 0) {
        refuse(client, GL_ERROR_BAD_REQUEST, "the request is incomplete");
        return;
    }
    client->done += (size_t)size;
    if (client->done >= offsetof(struct gl_control_request, viewer))
        answer(client);
}

static void send_reply(struct client *client)
{
    char buffer[64 * GL_KIB];
    long size = gl_sys(SYS_pread64, client->reply, buffer, sizeof buffer, client->done);
    if (size > 0)
        size = gl_sys(SYS_sendto, client->socket, buffer, size, MSG_NOSIGNAL);
    if (size > 0)
        client->done += (size_t)size;
    else if (size != -EAGAIN)
        dismiss(client);
}

static void attend(struct client *client, bool ready)
{
    if (ready)
        (client->reply < 0 ? receive : send_reply)(client);
    if (client->socket < 0 || gl_now_ns() < client->deadline_ns)
        return;
    if (client->reply < 0)
        refuse(client, GL_ERROR_BAD_REQUEST, "the request did not arrive in time");
    else
        dismiss(client);
}

/* Returns false when it is time to leave. */
static bool serve_once(void)
{
    enum { QUIT, LISTENER, CLIENTS };
    struct pollfd waits[CLIENTS + MOST_CLIENTS] = {{server.quit, POLLIN, 0},
                                                   {server.listener, POLLIN, 0}};
    uint64_t deadline_ns = GL_FOREVER;
    for (size_t i = 0; i < MOST_CLIENTS; i++) {
        const struct client *client = &server.clients[i];
        waits[CLIENTS + i] =
            (struct pollfd){client->socket, client->reply < 0 ? POLLIN : POLLOUT, 0};
        if (client->socket >= 0)
            deadline_ns = gl_min(deadline_ns, client->deadline_ns);
    }
    struct timespec timeout = gl_timespec(gl_excess(deadline_ns, gl_now_ns()));
    long ready = gl_sys(SYS_ppoll, waits, GL_COUNT(waits),
                        deadline_ns == GL_FOREVER ? NULL : &timeout, NULL, 0);
    if (ready == -EINVAL) /* the program has lowered RLIMIT_NOFILE below the number of waits */
        return false;
    if (waits[QUIT].revents)
        return false;
    for (size_t i = 0; i < MOST_CLIENTS; i++)
        attend(&server.clients[i], waits[CLIENTS + i].revents != 0);
    if (waits[LISTENER].revents)
        admit();
    return true;
}

static void serve(void *unused)
{
    (void)unused;
    for (size_t i = 0; i < MOST_CLIENTS; i++)
        server.clients[i] = (struct client){.socket = -1, .reply = -1};
    while (serve_once())
        continue;
    gl_close(&server.listener);
    for (size_t i = 0; i < MOST_CLIENTS; i++)
        if (server.clients[i].socket >= 0)
            dismiss(&server.clients[i]);
}

static bool listen_on(int socket)
{
    for (int i = 0; i < BIND_TRIES; i++) {
        uint64_t nonce = gl_now_ns(); /* for a kernel without randomness yet */
        gl_sys(SYS_getrandom, &nonce, sizeof nonce, GRND_NONBLOCK);
        struct sockaddr_un address = {.sun_family = AF_UNIX};
        size_t length = gl_format(address.sun_path + 1, sizeof address.sun_path - 1,
                                  GL_SOCKET_NAME_FORMAT, (int)gl_sys(SYS_getpid), nonce);
        if (gl_sys(SYS_bind, socket, &address,
                   offsetof(struct sockaddr_un, sun_path[1]) + length) == 0)
            return gl_sys(SYS_listen, socket, GL_CONTROL_BACKLOG) == 0;
    }
    return false;
}

void gl_control_open(void)
{
    if (!gl_options.control)
        return;
    server.listener = (int)gl_sys(SYS_socket, AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0);
    server.quit = (int)gl_sys(SYS_eventfd2, 0, 0);
    if (server.listener >= 0 && server.quit >= 0 && listen_on(server.listener))
        server.thread = gl_service_start("gleaner-control", serve, NULL);
    if (server.thread)
        return;
    gl_log("cannot open the control socket");
    gl_close(&server.listener);
    gl_close(&server.quit);
}

void gl_control_close(void)
{
    if (!server.thread)
        return;
    gl_write_all(server.quit, &(uint64_t){1}, sizeof(uint64_t));
    gl_service_join(server.thread);
    gl_close(&server.quit);
    server.thread = NULL;
}

void gl_control_after_fork(void)
{
    server.thread = NULL;
}
