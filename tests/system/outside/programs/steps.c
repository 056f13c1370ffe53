/* Takes malloc along its main paths between two marks, without a leak: a debugger steps from one to
 * the other, and writes cores. */
// flags: -Wl,-z,now -fno-builtin
#include <stdlib.h>
#include <string.h>

enum { SMALL = 12, LARGE = 5, LEAKED = 500 };

void *g_small[SMALL], *g_large[LARGE], *g_fences[LARGE], *volatile g_fresh;

__attribute__((noinline)) void first_step(void)
{
    __asm__ volatile("");
}

__attribute__((noinline)) void last_step(void)
{
    __asm__ volatile("nop");
}

static void release(void **place)
{
    void *block = *place;
    *place = NULL;
    free(block);
}

static __attribute__((noinline)) void prepare(void)
{
    for (int i = 0; i < LEAKED; i++)
        g_fresh = calloc(1, 88);
    for (int i = 0; i < SMALL; i++)
        g_small[i] = malloc(24);
    for (int i = 0; i < LARGE; i++) {
        g_large[i] = memset(malloc(3000), 'x', 3000);
        g_fences[i] = i == 2 ? malloc(200) : NULL;
    }
    g_fresh = malloc(200);
    for (int i = 0; i < SMALL - 1; i++)
        release(&g_small[i]); /* fills the thread's cache, and begins a fast bin */
}

int main(void)
{
    prepare();
    first_step();
    release(&g_small[SMALL - 1]);
    g_small[0] = malloc(24);
    release(&g_large[0]);
    release(&g_large[2]);
    release(&g_large[1]);        /* merges with both neighbours */
    g_large[0] = malloc(2000);   /* empties the fast bins, and splits a free chunk */
    g_large[1] = malloc(20000);  /* splits the top */
    release(&g_large[1]);        /* merges with it */
    g_large[1] = malloc(120000); /* grows it */
    last_step();
    return 0;
}
