// server PORT
// Answers each line with the count of lines on that connection and the line itself, taken from a
// shared cache. It frees nothing. Only epoll points to an idle connection.
#include "case.h"
#include <arpa/inet.h>
#include <sys/epoll.h>

enum { WORKERS = 4, BUCKETS = 4096, CHAIN = 4, LONGEST_LINE = 4096 };

struct entry {
    struct entry *older;
    uint64_t checksum;
    char *text;
};

struct connection {
    int fd;
    size_t lines, filled;
    char *buffer;
};

static struct bucket {
    pthread_mutex_t lock;
    struct entry *newest;
} * cache;
static int poller;

static uint64_t checksum(const char *text)
{
    uint64_t sum = 0;
    while (*text)
        sum = sum * 31 + (unsigned char)*text++;
    return hash(sum);
}

// Checks the bucket, and drops its oldest entry.
static const struct entry *remember(const char *line, size_t length)
{
    struct entry *entry = allocate(sizeof *entry);
    entry->text = strndup(line, length);
    CHECK(entry->text != NULL);
    entry->checksum = checksum(entry->text);
    struct bucket *bucket = &cache[entry->checksum % BUCKETS];
    pthread_mutex_lock(&bucket->lock);
    entry->older = bucket->newest;
    bucket->newest = entry;
    size_t depth = 0;
    for (struct entry *kept = entry; kept; kept = kept->older) {
        CHECK(kept->checksum == checksum(kept->text));
        if (++depth == CHAIN)
            kept->older = NULL;
    }
    pthread_mutex_unlock(&bucket->lock);
    return entry;
}

static void watch(struct connection *connection, int operation)
{
    struct epoll_event event = {EPOLLIN | EPOLLONESHOT, {.ptr = connection}};
    CHECK(epoll_ctl(poller, operation, connection->fd, &event) == 0);
}

// Clients wait for each answer, so the buffer never holds more than one line.
static void serve(struct connection *connection)
{
    char *end = connection->buffer + connection->filled;
    ssize_t got = read(connection->fd, end, LONGEST_LINE - connection->filled);
    CHECK(got >= 0 || errno == ECONNRESET);
    if (got <= 0) {
        CHECK(close(connection->fd) == 0);
        return;
    }
    connection->filled += got;
    if (end[got - 1] == '\n') {
        char *answer;
        const struct entry *entry = remember(connection->buffer, connection->filled);
        int length = asprintf(&answer, "%zu %s", ++connection->lines, entry->text);
        CHECK(length > 0 && write(connection->fd, answer, length) == length);
        connection->buffer = allocate(LONGEST_LINE);
        connection->filled = 0;
    }
    watch(connection, EPOLL_CTL_MOD);
}

static void *work(void *unused)
{
    for (;;) {
        struct epoll_event event;
        CHECK(epoll_wait(poller, &event, 1, -1) == 1);
        serve(event.data.ptr);
    }
}

static void *admit(void *listener)
{
    for (;;) {
        struct connection *connection = allocate_zeroed(sizeof *connection);
        connection->buffer = allocate(LONGEST_LINE);
        connection->fd = accept(*(int *)listener, NULL, NULL);
        CHECK(connection->fd >= 0);
        watch(connection, EPOLL_CTL_ADD);
    }
}

int main(int argc, char **argv)
{
    CHECK(argc == 2);
    struct sockaddr_in address = {.sin_family = AF_INET,
                                  .sin_port = htons(strtoul(argv[1], NULL, 10)),
                                  .sin_addr = {htonl(INADDR_LOOPBACK)}};
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    CHECK(bind(listener, (struct sockaddr *)&address, sizeof address) == 0);
    CHECK(listen(listener, SOMAXCONN) == 0);
    poller = epoll_create1(0);
    cache = allocate(BUCKETS * sizeof *cache);
    for (size_t i = 0; i < BUCKETS; i++)
        cache[i] = (struct bucket){PTHREAD_MUTEX_INITIALIZER, NULL};

    sigset_t stop;
    sigemptyset(&stop);
    sigaddset(&stop, SIGTERM);
    mask_signal(SIG_BLOCK, SIGTERM);
    for (size_t i = 0; i < WORKERS; i++)
        start_thread(work, NULL);
    start_thread(admit, &listener);
    CHECK(sigwaitinfo(&stop, NULL) == SIGTERM);
}
