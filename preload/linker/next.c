#include "preload/linker/next.h"

#include "preload/linker/glibc.h"
#include "preload/linker/symbols.h"

void *gl_next_find(struct gl_next *next)
{
    void *address = gl_load_relaxed(&next->address), *none = NULL;
    if (address)
        return address;
    const struct link_map *module = gl_next_module_with(next->name);
    address = gl_symbol_in(module, next->name);
    if (!address || gl_module_may_be_unloaded(module))
        return address;
    return atomic_compare_exchange_strong(&next->address, &none, address) ? address : none;
}

void *gl_next_resolve(struct gl_next *next)
{
    void *address = gl_next_find(next);
    return address ? address : gl_glibc_substitute(next->name);
}

bool gl_next_is_glibc(const struct gl_next *next)
{
    const struct link_map *module = gl_next_module_with(next->name);
    return module && gl_module_is_glibc(module);
}
