// The plugin of deepbind_plugin.c.
#include <stdlib.h>

void **wrap(void *content)
{
    void **box = malloc(sizeof *box);
    *box = content;
    return box;
}

void discard(void *block)
{
    free(block);
}
