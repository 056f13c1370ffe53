// A server with three workers, each of which loses five kinds of thing for every request.
#include "scenes.h"

#include <csignal>
#include <fcntl.h>
#include <map>
#include <memory>
#include <pthread.h>
#include <string>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <thread>
#include <unistd.h>
#include <vector>

enum { WORKERS = 3, REQUESTS = 40, MAPPED = 256 << 10, CACHED = 128 << 10 };

struct Session {
    std::map<std::string, std::vector<int>> fields;
};

struct Peer {
    std::shared_ptr<Peer> other;
};

// A mapping that points to itself, as an arena does, and perhaps to another.
struct Arena {
    Arena *self, *next;
};

std::vector<std::string> cache;
Arena *kept_arenas;

FRAME Arena *map_arena(Arena *next)
{
    void *start =
        mmap(nullptr, 3 * MAPPED, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(start != MAP_FAILED);
    char *middle = static_cast<char *>(start) + MAPPED;
    REQUIRE(munmap(start, MAPPED) == 0 && munmap(middle + MAPPED, MAPPED) == 0);
    auto *arena = static_cast<Arena *>(memset(middle, 1, MAPPED));
    *arena = {arena, next};
    return arena;
}

static void *finish(void *argument)
{
    return argument;
}

FRAME void lose_things(int request)
{
    auto *session = new Session; /* the graph */
    for (int i = 0; i < 20; i++)
        session->fields["a name that is too long to be inline " + std::to_string(i)].assign(
            50, request);
    lose(session);
    auto one = std::make_shared<Peer>(); /* the cycle */
    one->other = std::make_shared<Peer>();
    one->other->other = one;
    lose(map_arena(nullptr)); /* the mapping */
    pthread_t thread;
    REQUIRE(pthread_create(&thread, nullptr, finish, nullptr) == 0); /* the thread */
    REQUIRE(open("/dev/null", O_RDONLY) >= 0);                       /* the descriptor */
}

FRAME void keep_things()
{
    cache.emplace_back(CACHED, 'x');
    kept_arenas = map_arena(kept_arenas);
    void *grown = mremap(map_arena(nullptr), MAPPED, 4 * MAPPED, MREMAP_MAYMOVE);
    REQUIRE(grown != MAP_FAILED && munmap(grown, 4 * MAPPED) == 0);
    std::thread(finish, nullptr).join();
    std::thread(finish, nullptr).detach();
    close(open("/dev/null", O_RDONLY));
    fclose(fopen("/dev/null", "r"));
}

FRAME void await_threads()
{
    for (int others = 1; others > 0; usleep(1000)) {
        FILE *count = popen("grep -L gleaner /proc/$PPID/task/*/comm 2>/dev/null | wc -l", "r");
        REQUIRE(fscanf(count, "%d", &others) == 1 && pclose(count) == 0);
        others--;
    }
}

int main()
{
    int ready[2];
    char byte = 0;
    REQUIRE(pipe(ready) == 0);
    for (int i = 0; i < WORKERS; i++) {
        if (fork() == 0) {
            prctl(PR_SET_PDEATHSIG, SIGKILL);
            for (int request = 0; request < REQUESTS; request++) {
                lose_things(request);
                keep_things();
            }
            await_threads();
            REQUIRE(write(ready[1], &byte, 1) == 1);
            pause();
        }
        REQUIRE(read(ready[0], &byte, 1) == 1);
    }
    wait_for_test();
}
