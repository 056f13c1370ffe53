#include "preload/reporting/root_names.h"

#include "preload/linker/symbols.h"
#include "scan/threads/threads.h"

/* On either side of the thread pointer. */
static size_t bytes_below, bytes_above;

/* glibc keeps both symbols for sanitizers and debuggers. Without them, a name is less precise. */
void gl_tls_measure(void)
{
    void (*get_size)(size_t *, size_t *) = gl_symbol("_dl_get_tls_static_info");
    const uint32_t *control_block_size = gl_symbol("_thread_db_sizeof_pthread");
    if (!get_size || !control_block_size)
        return;
    size_t size, alignment;
    get_size(&size, &alignment);
    bytes_above = *control_block_size;
    bytes_below = gl_excess(size, bytes_above);
}

int gl_tls_owner(uintptr_t address)
{
    GL_FOR_THREADS(thread)
    {
        uintptr_t pointer = thread->control_block;
        if (thread->tid > 0 && pointer && address >= pointer - bytes_below &&
            address < pointer + bytes_above)
            return thread->tid;
    }
    return 0;
}
