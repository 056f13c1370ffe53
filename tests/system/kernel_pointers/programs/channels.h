// Channels that carry a pointer back to the process that sent it.
#ifndef CHANNELS_H
#define CHANNELS_H

#include "holder.h"
#include <sys/socket.h>

enum { READER, WRITER };
static int ends[2];
static FILE *stream;

static inline void open_pipe(void)
{
    CHECK(pipe(ends) == 0);
}

static inline void open_pair(int type)
{
    CHECK(socketpair(AF_UNIX, type, 0, ends) == 0);
}

static inline void open_stream_pair(void)
{
    open_pair(SOCK_STREAM);
}

static inline void open_datagram_pair(void)
{
    open_pair(SOCK_DGRAM);
}

static inline void close_ends(void)
{
    CHECK(close(ends[READER]) == 0 && close(ends[WRITER]) == 0);
}

static inline void by_write(void *block, int index)
{
    CHECK(write(ends[WRITER], &block, sizeof block) == sizeof block);
}

static inline void by_stdio(void *block, int index)
{
    static char buffer[64];
    if (!stream)
        CHECK((stream = fdopen(ends[WRITER], "w")) && !setvbuf(stream, buffer, _IOFBF, 64));
    CHECK(fwrite(&block, sizeof block, 1, stream) == 1 && fflush(stream) == 0);
    explicit_bzero(buffer, sizeof buffer);
}

static inline void *read_pointer(void)
{
    void *block;
    CHECK(read(ends[READER], &block, sizeof block) == sizeof block);
    return block;
}

#endif
