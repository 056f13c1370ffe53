/* Holds as many small blocks as its argument says, in long lists, and leaks one in a hundred. */
#include "scenes.h"

enum { LISTS = 1024, LEAKED_EVERY = 100 };

void *g_lists[LISTS];

int main(int argc, char **argv)
{
    REQUIRE(argc == 2);
    long count = strtol(argv[1], NULL, 10);
    for (long i = 0; i < count; i++) {
        void **block = malloc(i % 4 == 0 ? 40 : 24), **list = &g_lists[i * LISTS / count];
        lose(block);
        if (i % LEAKED_EVERY != 0) {
            *block = *list;
            *list = block;
        }
    }
    wait_for_test();
    return 0;
}
