/* Keeps a MiB and leaks a little for each line of input; or does so until malloc fails. */
#include "scenes.h"

enum { BLOCK = 4000, BLOCKS_IN_A_STEP = 262 };

static void **volatile g_hoard;

FRAME void hoard(void)
{
    for (int i = 0; i < BLOCKS_IN_A_STEP; i++) {
        void **block = malloc(BLOCK); /* the hoard */
        if (block == NULL)
            exit(3);
        *(void **)memset(block, 1, BLOCK) = g_hoard;
        g_hoard = block;
    }
}

int main(int argc, char **argv)
{
    (void)argv;
    while (!feof(stdin)) {
        hoard();
        leak(50);
        if (argc == 1)
            wait_for_test();
    }
    return 0;
}
