/* Leaks enough for whole spans to be parked, and waits for its input to end. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int main(void)
{
    for (int i = 0; i < 20000; i++) {
        void *block = memset(malloc(100), 1, 100);
        __asm__ volatile("" : : "r"(block) : "memory");
    }
    puts("ready");
    fflush(stdout);
    return getchar() != EOF;
}
