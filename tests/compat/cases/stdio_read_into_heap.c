// Reads with fread and getline, as awk and sort do. glibc then calls the kernel
// directly, on the stream's malloc'ed buffer or on the caller's.
#include "case.h"

enum { LINES = 1024, LINE_BYTES = 64 };
static FILE *streams[32];

static void read_file(void)
{
    static size_t turn, capacity;
    static char *line;
    FILE *stream = streams[turn++ % COUNT(streams)];
    rewind(stream);
    for (int i = 0; i < LINES; i++)
        CHECK(getline(&line, &capacity, stream) == LINE_BYTES && atoi(line) == i);
    rewind(stream);
    for (int i = 0; i < LINES; i += PAGE / LINE_BYTES) {
        char *buffer = cold_buffer();
        CHECK(fread(buffer, 1, PAGE, stream) == PAGE && atoi(buffer) == i);
    }
}

int main(void)
{
    char name[] = "linesXXXXXX";
    int fd = mkstemp(name);
    for (int i = 0; i < LINES; i++)
        CHECK(dprintf(fd, "%*d\n", LINE_BYTES - 1, i) == LINE_BYTES);
    for (size_t i = 0; i < COUNT(streams); i++)
        CHECK((streams[i] = fopen(name, "r")) != NULL);
    unlink(name);
    REPEAT_WHILE_CHURNING(read_file);
}
