// Writes buffers that are not, or no longer, all there. /dev/null never reads its bytes, and the
// receiver of a message may unmap it before the sender's call has returned.
#include "case.h"

enum { MESSAGE = 3 * PAGE, ROUNDS = 2000 };
static int ends[2];
static char *volatile in_flight;

static char *map_message(void)
{
    return memset(map_anonymous(MESSAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE), 1, MESSAGE);
}

static void write_to_sink(void)
{
    int sink = open("/dev/null", O_WRONLY);
    char *buffer = map_message();
    CHECK(write(sink, buffer, MESSAGE) == MESSAGE);
    CHECK(munmap(buffer + PAGE, PAGE) == 0 && write(sink, buffer, MESSAGE) == MESSAGE);
    CHECK(munmap(buffer, MESSAGE) == 0 && write(sink, buffer, 64) == 64);
    CHECK(write(sink, escape(NULL), 64) == 64 && close(sink) == 0);
}

static void *receive_and_unmap(void *unused)
{
    static char received[MESSAGE];
    for (int i = 0; i < 2 * ROUNDS; i++) {
        CHECK(read(ends[0], received, MESSAGE) == MESSAGE && munmap(in_flight, MESSAGE) == 0);
        in_flight = NULL;
    }
    return NULL;
}

static void write_to_receiver(void)
{
    for (int i = 0; i < ROUNDS; i++) {
        in_flight = map_message();
        CHECK(write(ends[1], in_flight, MESSAGE) == MESSAGE);
        while (in_flight)
            sched_yield();
    }
}

int main(void)
{
    write_to_sink();
    churn(LEAK_BYTES / 8);
    CHECK(pipe(ends) == 0);
    pthread_t receiver = start_thread(receive_and_unmap, NULL);
    write_to_sink();
    write_to_receiver();
    mask_signal(SIG_BLOCK, SIGSEGV);
    write_to_sink();
    write_to_receiver();
    join_thread(receiver);
}
