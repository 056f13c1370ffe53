/* address_requests.c - further requests for addresses, to which the heap's free ones must give way.
 */
#include "preload/linker/next.h"
#include "scan/runtime/shortage.h"

#include <errno.h>
#include <sys/shm.h>
#include <unistd.h>

#define RETRIED(type, name, parameters, ...)                  \
    GL_NEXT(name);                                            \
    GL_EXPORT type name parameters                            \
    {                                                         \
        type result = gl_next(name)(__VA_ARGS__);             \
        bool refused = result == (type)-1 && errno == ENOMEM; \
        if (refused && gl_return_addresses_if_limited())      \
            result = gl_next(name)(__VA_ARGS__);              \
        return result;                                        \
    }

/* clang-format off */
RETRIED(int, brk, (void *end), end)
RETRIED(void *, sbrk, (intptr_t bytes), bytes)
RETRIED(void *, shmat, (int id, const void *start, int flags), id, start, flags)
/* clang-format on */
