/* Built under several names, which give the same code at the same offsets. */
// flags: -shared -fPIC -fno-optimize-sibling-calls
#include "scenes.h"

#ifndef NAME
#define NAME plugin
#define SIZE 8
#endif

FRAME void NAME(void)
{
    leak(SIZE);
}

void run(void)
{
    NAME();
}
