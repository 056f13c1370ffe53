#include "tools/outside/glibc_heap.h"

#include "tools/outside/modules.h"
#include "tools/outside/thread_stacks.h"

#include <stdlib.h>
#include <string.h>

/* One split or merge shows in at most this many places. */
enum { FLAWS_PER_THREAD = 2 };

bool glibc_damaged(struct glibc *glibc, const char *what, uintptr_t address)
{
    bool was_busy = glibc->flaws_allowed > 0;
    FOR_EACH (arena, glibc->arenas)
        was_busy |= (uint32_t)target_word(glibc->target, arena->address) != 0; /* its lock */
    glibc->layout->unsettled = was_busy;
    return complain(glibc->problem, "the heap is damaged%s: %s at 0x%lx",
                    was_busy ? ", or a thread was changing it" : "", what, address);
}

bool glibc_flawed(struct glibc *glibc, const char *what, uintptr_t address)
{
    return ++glibc->flaws <= glibc->flaws_allowed || glibc_damaged(glibc, what, address);
}

static const struct loaded_module *other_allocator(const struct target *target)
{
    static const char *const names[] = {
        "libjemalloc",        "libtcmalloc", "libmimalloc", "libtbbmalloc", "libsnmalloc",
        "libhardened_malloc", "libscudo",    "libasan",     "libtsan",      "liblsan",
        "libclang_rt",        "vgpreload",   "ld-musl",     "libc.musl"};
    const struct loaded_module *module = NULL;
    for (size_t i = 0; module == NULL && i < GL_COUNT(names); i++)
        module = module_named(target, names[i]);
    return module;
}

static bool read_heap(struct glibc *glibc)
{
    const struct loaded_module *other = other_allocator(glibc->target);
    if (glibc->module == NULL || !glibc_find_arenas(glibc)) {
        if (glibc->arenas.count > 0)
            return false;
        if (other != NULL)
            return complain(glibc->problem,
                            "it allocates with %s, and only the heap of glibc's malloc can be read",
                            basename(other->path));
        return complain(glibc->problem,
                        "no heap of glibc's malloc was found: the program has another allocator, "
                        "has not allocated yet, or has a glibc whose layout is unknown");
    }
    if (other != NULL)
        target_warn(glibc->target,
                    "Only blocks of glibc's malloc are counted, and not those of %s.",
                    basename(other->path));
    if (!glibc_find_stretches(glibc))
        return false;
    thread_stacks_find(glibc->layout, glibc->target);
    return glibc_walk_chunks(glibc) && glibc_read_caches(glibc);
}

bool glibc_heap_read(struct heap_layout *layout, struct target *target, struct problem *problem)
{
    struct glibc glibc = {target, layout, module_of_libc(target), problem, .flaws = 0};
    FOR_EACH (thread, target->threads) {
        if (glibc.module != NULL && gl_range_has(glibc.module->range, thread->registers.rip) &&
            !thread_is_in_call(&thread->registers))
            glibc.flaws_allowed += FLAWS_PER_THREAD;
    }
    bool good = read_heap(&glibc);
    if (good && glibc.flaws > 0) {
        layout->unsettled = true;
        target_warn(target, "A thread was splitting or merging chunks inside malloc, so the blocks "
                            "in that one place may be miscounted.");
    }
    free(glibc.arenas.items);
    free(glibc.stretches.items);
    return good;
}
