// Compressed or encrypted data, and then doubles that keep changing, stay live while large frames
// leak. Some of their words point into each frame by chance.
// Arguments: MiB of data, the size of a frame, the bytes used of it, the number of frames, and 1
// for letters in place of random data.
// max-rss-mib: 160
#include "case.h"

enum { WORDS = 8191 };
static size_t data_mib = 32, frame_bytes = 256 * MIB, used_bytes = 4 * MIB, frames = 64, text;

static void fill(uint64_t *words, bool with_doubles)
{
    static uint64_t x = 88172645463325252;
    for (size_t i = 0; i < WORDS; i++) {
        x ^= x << 13, x ^= x >> 7, x ^= x << 17;
        words[i] = with_doubles ? x >> 12 | (uint64_t)0x3ff << 52 : x;
        if (text)
            words[i] = (x & 0x0f0f0f0f0f0f0f0f) | 0x6060606060606060;
    }
}

int main(int argc, char **argv)
{
    size_t *settings[] = {&data_mib, &frame_bytes, &used_bytes, &frames, &text};
    CHECK((size_t)argc <= 1 + COUNT(settings));
    for (int i = 1; i < argc; i++)
        *settings[i - 1] = strtoul(argv[i], NULL, 0);
    size_t count = data_mib * 16;
    uint64_t **data = allocate(count * sizeof *data);
    for (size_t i = 0; i < count; i++)
        fill(data[i] = allocate(WORDS * sizeof **data), false);
    for (size_t frame = 0, next = 0; frame < frames; frame++) {
        escape(memset(allocate(frame_bytes), 'x', used_bytes));
        for (size_t i = 0; frame >= frames / 2 && i < count * 4 / frames; i++)
            fill(data[next++ % count], true);
    }
    escape(data);
}
