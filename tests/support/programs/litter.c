/* Allocates MIB of small blocks and keeps the latest 2 MiB of them.
 *
 *   litter MIB leak|free [cycles|wait]
 *
 * With a third argument it goes on until two cycles have completed, however busy the machine is.
 * With `wait` it then stays until its input ends. */
#include "preload/api/gleaner.h"

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { BLOCK_BYTES = 128, BLOCKS_PER_MIB = (1 << 20) / BLOCK_BYTES, KEPT = 2 * BLOCKS_PER_MIB };
enum { MOST_EXTRA_MIB = 1000 };

static void *volatile kept[KEPT];

static void allocate_mib(bool frees, useconds_t rest_us)
{
    static size_t next;
    for (size_t i = 0; i < BLOCKS_PER_MIB; i++, next = (next + 1) % KEPT) {
        if (frees)
            free(kept[next]);
        char *block = calloc(1, BLOCK_BYTES);
        if (block != NULL)
            *block = 1; /* Pages of zeroes would take no room in the store. */
        kept[next] = block;
    }
    usleep(rest_us);
}

static bool lacks_cycles(void)
{
    struct gleaner_figures figures;
    return gleaner_stats(&figures) == GLEANER_OK && figures.cycles < 2;
}

int main(int argc, char **argv)
{
    if (argc < 3)
        return 2;
    bool frees = strcmp(argv[2], "free") == 0;
    for (unsigned long mib = strtoul(argv[1], NULL, 10); mib > 0; mib--)
        allocate_mib(frees, 1000);
    for (int mib = 0; argc > 3 && mib < MOST_EXTRA_MIB && lacks_cycles(); mib++)
        allocate_mib(frees, 10000);
    puts("done");
    fflush(stdout);
    while (argc > 3 && strcmp(argv[3], "wait") == 0 && getchar() != EOF)
        continue;
    return 0;
}
