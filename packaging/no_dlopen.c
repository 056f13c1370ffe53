/* libdw loads libdebuginfod if it can. In a static program that would bring in the host's glibc
 * beside ours, so the linker sends dlopen here. */
#include <stddef.h>

void *refuse_to_load(const char *path, int flags) __asm__("__wrap_dlopen");

void *refuse_to_load(const char *path, int flags)
{
    (void)path, (void)flags;
    return NULL;
}
