// Channels that never run empty, and channels that a forked child inherits.
#include "channels.h"

// The header has the byte that all heap addresses share, like the rest of a half-read pointer.
static void behind_look_alike(void *block, int index)
{
    by_stdio((void *)((uintptr_t)block >> 40 << 32), index);
    by_stdio(block, index);
}

static void *skip_header(void)
{
    read_pointer();
    return read_pointer();
}

// Each round leaks the oldest block in the channel, and sends a new one.
static void keep_busy(const struct holder *holder)
{
    enum { ROUNDS = 32, MOST_STRAGGLERS = 16 };
    holder->open();
    give_blocks(holder, 0, BLOCKS);
    for (size_t round = 1; round <= ROUNDS; round++) {
        give_blocks(holder, 0, 1);
        take_blocks(holder, 1);
        scrub();
        size_t reclaimed = collect();
        CHECK(reclaimed <= round && reclaimed + MOST_STRAGGLERS >= round);
    }
}

static void read_in_child(const struct holder *holder)
{
    holder->open();
    give_blocks(holder, 0, BLOCKS);
    expect_reclaimed(0);
    pid_t child = fork();
    if (child == 0) {
        expect_reclaimed(0);
        take_blocks(holder, BLOCKS);
        expect_reclaimed(BLOCKS);
        _exit(0);
    }
    CHECK(wait_status(child) == 0);
    expect_reclaimed(BLOCKS);
}

static const struct holder holders[] = {
    {"busy_pipe", open_pipe, by_write, read_pointer, NULL},
    {"busy_pipe_stdio", open_pipe, by_stdio, read_pointer, NULL},
    {"busy_pipe_look_alike", open_pipe, behind_look_alike, skip_header, NULL},
    {"busy_stream", open_stream_pair, by_write, read_pointer, NULL},
    {"busy_datagrams", open_datagram_pair, by_write, read_pointer, NULL},
    {"forked_pipe_stdio", open_pipe, by_stdio, read_pointer, NULL},
    {"forked_datagrams", open_datagram_pair, by_write, read_pointer, NULL},
};

static void run(const struct holder *holder)
{
    (strncmp(holder->name, "busy", 4) ? read_in_child : keep_busy)(holder);
}

int main(int argc, char **argv)
{
    return run_named(argv, holders, COUNT(holders), run);
}
