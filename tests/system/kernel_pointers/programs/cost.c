// A benchmark, not a test: what the observed calls cost. Run it with and without gleaner.
#include "channels.h"
#include "preload/api/gleaner.h"
#include <sys/epoll.h>

enum { BATCHES = 200, CALLS = 500 };

static char text[64 * KIB];
static void *block;
static int sink, instance;

static void write_text(void)
{
    CHECK(write(sink, text, 100) == 100);
}

static void pass(const void *bytes, size_t size)
{
    CHECK(write(ends[WRITER], bytes, size) == (ssize_t)size);
    CHECK(read(ends[READER], text, size) == (ssize_t)size);
}

static void pass_text(void)
{
    pass(text, 100);
}

static void pass_bulk(void)
{
    pass(text, sizeof text);
}

static void pass_pointer(void)
{
    pass(&block, sizeof block);
}

static void send_text(void)
{
    CHECK(send(ends[WRITER], text, 100, 0) == 100 && read(ends[READER], text, 100) == 100);
}

static void modify(void)
{
    struct epoll_event event = {EPOLLIN, {.ptr = block}};
    CHECK(epoll_ctl(instance, EPOLL_CTL_MOD, ends[READER], &event) == 0);
}

// The best batch is the one that nothing else disturbed.
static void measure(const char *name, void (*step)(void))
{
    double best_ms = 1e9;
    memset(text, 'x', sizeof text);
    for (int batch = 0; batch < BATCHES; batch++) {
        double start_ms = now_ms();
        for (int i = 0; i < CALLS; i++)
            step();
        double took_ms = now_ms() - start_ms;
        best_ms = took_ms < best_ms ? took_ms : best_ms;
    }
    printf("%-36s %6.0f ns\n", name, best_ms * 1e6 / CALLS);
}

int main(void)
{
    block = allocate(64);
    gleaner_collect(); // with generational=1, this leaves the barrier armed
    CHECK((sink = open("/dev/null", O_WRONLY)) >= 0 && (instance = epoll_create1(0)) >= 0);
    measure("write 100 bytes to /dev/null", write_text);
    open_pipe();
    measure("100 bytes through a pipe", pass_text);
    measure("64 KiB through a pipe", pass_bulk);
    measure("a pointer through a pipe", pass_pointer);
    open_stream_pair();
    measure("send 100 bytes through a socket pair", send_text);
    measure("a pointer through a socket pair", pass_pointer);
    CHECK(epoll_ctl(instance, EPOLL_CTL_ADD, ends[READER], &(struct epoll_event){0}) == 0);
    measure("epoll_ctl with a pointer", modify);
}
