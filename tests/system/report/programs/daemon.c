/* A threaded server on the local socket that its argument names. Each byte is a request, and is
 * echoed. Only epoll points to a connection. The faults follow the count of requests, so a client
 * knows how much has leaked. The rare leak has the size of the frequent one, and of a block that
 * every request frees. */
// flags: -fomit-frame-pointer
#include "scenes.h"

#include <pthread.h>
#include <stdatomic.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

enum { WORKERS = 3, BUCKETS = 4096 };
enum { FREQUENT_EVERY = 20, RARE_EVERY = 10000, CYCLE_EVERY = 500, CACHED_EVERY = 4 };

struct connection {
    int socket;
    char *buffer;
};

struct link {
    struct link *next;
    char text[];
};

struct cache {
    pthread_mutex_t lock;
    struct link **buckets;
};

struct cache *g_cache;
static atomic_long requests;

FRAME void *xmalloc(size_t size)
{
    void *block = malloc(size);
    REQUIRE(block != NULL);
    return block;
}

FRAME void log_request(long number)
{
    char *line = xmalloc(70); /* the frequent leak */
    snprintf(line, 70, "request %ld", number);
    if (number % FREQUENT_EVERY != 0)
        free(line);
}

FRAME void renew_token(long number)
{
    char *token = xmalloc(72); /* the rare leak */
    snprintf(token, 72, "token %ld", number);
}

FRAME void pair_up(void)
{
    struct link *first = xmalloc(40);  /* one half of the cycle */
    struct link *second = xmalloc(40); /* the other half */
    first->next = second;
    second->next = first;
    lose(first);
}

FRAME void remember(long number)
{
    struct link *entry = xmalloc(120); /* the cache */
    struct link **bucket = &g_cache->buckets[number / CACHED_EVERY % BUCKETS];
    pthread_mutex_lock(&g_cache->lock);
    entry->next = *bucket;
    *bucket = entry;
    pthread_mutex_unlock(&g_cache->lock);
}

FRAME void handle_request(void)
{
    long number = ++requests;
    log_request(number);
    if (number % RARE_EVERY == 0)
        renew_token(number);
    if (number % CYCLE_EVERY == 0)
        pair_up();
    if (number % CACHED_EVERY == 0)
        remember(number);
}

FRAME void *work(void *poller)
{
    for (struct epoll_event event; epoll_wait((int)(long)poller, &event, 1, -1) == 1;) {
        struct connection *connection = event.data.ptr;
        ssize_t size = read(connection->socket, connection->buffer, 1000);
        for (ssize_t i = 0; i < size; i++)
            handle_request();
        if (size > 0 &&
            send(connection->socket, connection->buffer, (size_t)size, MSG_NOSIGNAL) > 0)
            continue;
        close(connection->socket);
        free(connection->buffer);
        free(connection);
    }
    give_up("epoll_wait");
    return NULL;
}

FRAME void admit(int socket, int poller)
{
    struct connection *connection = xmalloc(sizeof *connection); /* a connection */
    *connection = (struct connection){socket, xmalloc(1000)};
    struct epoll_event event = {EPOLLIN, {.ptr = connection}};
    REQUIRE(socket >= 0 && epoll_ctl(poller, EPOLL_CTL_ADD, socket, &event) == 0);
}

int main(int argc, char **argv)
{
    REQUIRE(argc == 2);
    g_cache = xmalloc(sizeof *g_cache);
    pthread_mutex_init(&g_cache->lock, NULL);
    g_cache->buckets = xmalloc(BUCKETS * sizeof(void *));
    explicit_bzero(g_cache->buckets, BUCKETS * sizeof(void *));

    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%s", argv[1]);
    int listener = socket(AF_UNIX, SOCK_STREAM, 0), pollers[WORKERS];
    REQUIRE(bind(listener, (void *)&address, sizeof address) == 0 && listen(listener, 128) == 0);
    for (int i = 0; i < WORKERS; i++) {
        pthread_t thread;
        pollers[i] = epoll_create1(0);
        REQUIRE(pthread_create(&thread, NULL, work, (void *)(long)pollers[i]) == 0);
    }
    puts("ready");
    fflush(stdout);
    for (int turn = 0;; turn = (turn + 1) % WORKERS)
        admit(accept(listener, NULL, NULL), pollers[turn]);
}
