// shrink BLOCK_KIB free|realloc|fork
// Has a cycle find 128 MiB alive, lets go of it in the way named, and then leaks. Prints the
// largest size of the heap, in MiB, while it leaked.
#include "case.h"
#include "preload/api/gleaner.h"

#define LIVE_BYTES (128 * MIB)

static size_t peak_while_leaking(void)
{
    size_t peak = 0;
    for (size_t leaked = 0; leaked < 2 * LIVE_BYTES; leaked += MIB) {
        struct gleaner_figures figures;
        churn(MIB);
        CHECK(gleaner_stats(&figures) == GLEANER_OK);
        peak = figures.heap_bytes > peak ? figures.heap_bytes : peak;
    }
    return peak;
}

int main(int argc, char **argv)
{
    CHECK(argc == 3);
    size_t size = strtoul(argv[1], NULL, 10) * KIB, count = LIVE_BYTES / size;
    void **blocks = allocate(count * sizeof *blocks);
    for (size_t i = 0; i < count; i++)
        blocks[i] = allocate(size);
    CHECK(gleaner_collect() == GLEANER_OK);

    pid_t child = strcmp(argv[2], "fork") == 0 ? fork() : 0;
    if (child != 0)
        return wait_status(child) != 0;
    for (size_t i = 0; i < count; i++) {
        if (strcmp(argv[2], "realloc") == 0)
            blocks[i] = realloc(blocks[i], size / 128);
        else
            free(blocks[i]);
    }
    printf("%zu\n", peak_while_leaking() / MIB);
}
