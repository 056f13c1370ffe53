// server SOCKET BALLAST_MIB: threads that share one epoll instance, which alone holds the
// connections. Each request is a byte, and each reply a line.
//   w  does some work       l  also leaks       ?  tells the leaks so far, and the EINTRs seen
// A further thread allocates and frees without a pause.
#include <pthread.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <memory>
#include <string>
#include <vector>

struct Session {
    virtual ~Session() = default;
    std::string user = std::string(64, 'u');
};

namespace billing
{
struct Invoice {
    std::shared_ptr<Invoice> twin;
};
} // namespace billing

struct Connection {
    virtual ~Connection() = default;
    int fd = -1;
    std::map<int, std::string> history;
};

struct Receipt {
    virtual ~Receipt() = default;
    std::string text = std::string(100, 'r');
};

struct timer {
    long due;
    void (*fire)(timer *);
    long padding[3];
};

extern "C" __attribute__((noinline)) void on_timer(timer *fired)
{
    fired->due++;
}

std::vector<Receipt *> g_receipts;
std::vector<char> g_ballast;
static int poller, listener;
static std::atomic<long> leaks, interruptions;

static void escape(const void *block)
{
    __asm__ volatile("" : : "r"(block) : "memory");
}

static __attribute__((noinline)) void leak()
{
    escape(new Session);
    auto invoice = std::make_shared<billing::Invoice>();
    invoice->twin = std::make_shared<billing::Invoice>();
    invoice->twin->twin = invoice;
    escape(new timer{0, on_timer, {}});
    leaks++;
}

static void watch(int operation, int fd, Connection *connection)
{
    epoll_event event = {EPOLLIN | EPOLLONESHOT, {connection}};
    if (epoll_ctl(poller, operation, fd, &event) != 0)
        abort();
}

static void serve(Connection *connection)
{
    char request = 0;
    if (read(connection->fd, &request, 1) != 1) {
        close(connection->fd);
        delete connection;
        return;
    }
    int turn = rand() % 32; // NOLINT(cert-msc30-c,cert-msc50-cpp)
    connection->history[turn] = std::string(size_t(20 + 40 * turn), 'h');
    connection->history.erase((turn + 7) % 32);
    if (request == 'l')
        leak();
    std::string reply = "done\n";
    if (request == '?')
        reply = std::to_string(leaks) + " " + std::to_string(interruptions) + "\n";
    if (write(connection->fd, reply.data(), reply.size()) != ssize_t(reply.size()))
        abort();
    watch(EPOLL_CTL_MOD, connection->fd, connection);
}

static void *work(void *)
{
    for (;;) {
        epoll_event event;
        if (epoll_wait(poller, &event, 1, -1) != 1) {
            interruptions++;
        } else if (event.data.ptr != nullptr) {
            serve(static_cast<Connection *>(event.data.ptr));
        } else {
            auto *connection = new Connection;
            connection->fd = accept(listener, nullptr, nullptr);
            watch(EPOLL_CTL_ADD, connection->fd, connection);
            watch(EPOLL_CTL_MOD, listener, nullptr);
        }
    }
}

// It checks its blocks, so that registers or memory that were changed behind its back would show.
static void *churn(void *)
{
    static size_t *blocks[512];
    for (size_t turn = 1, state = 1;; turn++) {
        state = state * 6364136223846793005 + 1442695040888963407;
        size_t **place = &blocks[state >> 55];
        if (*place != nullptr && (*place)[(*place)[0] - 1] != ~(*place)[0])
            abort();
        free(*place);
        size_t words = 2 + (state >> 20) % (state >> 40 & 3 ? 16 : 600);
        *place = static_cast<size_t *>(calloc(words, sizeof(size_t)));
        (*place)[0] = words;
        (*place)[words - 1] = ~words;
        if (turn % 20000 == 0 && usleep(1000) != 0)
            interruptions++;
    }
}

int main(int, char **argv)
{
    g_ballast.assign(strtoul(argv[2], nullptr, 10) << 20, 1);
    for (int i = 0; i < 1000; i++)
        g_receipts.push_back(new Receipt);
    sockaddr_un address = {AF_UNIX, ""};
    snprintf(address.sun_path, sizeof address.sun_path, "%s", argv[1]);
    listener = socket(AF_UNIX, SOCK_STREAM, 0);
    poller = epoll_create1(0);
    if (bind(listener, reinterpret_cast<sockaddr *>(&address), sizeof address) != 0 ||
        listen(listener, 128) != 0)
        abort();
    watch(EPOLL_CTL_ADD, listener, nullptr);
    for (auto *start : {work, work, work, churn}) {
        pthread_t thread;
        pthread_create(&thread, nullptr, start, nullptr);
    }
    puts("ready");
    fflush(stdout);
    work(nullptr);
}
