#include "scan/roots/thread_stacks.h"

#include "scan/threads/threads.h"

struct gl_thread_stack gl_stack_of(const struct gl_thread *thread, const struct gl_vector *mappings)
{
    uintptr_t sp = gl_load_relaxed(&thread->sp);
    struct gl_thread_stack stack = {.range = thread->stack, .tid = thread->tid};
    if (stack.range.start >= stack.range.end) {
        const struct gl_mapping *mapping = gl_maps_from(mappings, sp);
        if (!mapping || mapping->backing != GL_BACKING_MAIN_STACK || stack.tid != gl_threads_pid())
            return (struct gl_thread_stack){0};
        stack.range = mapping->range;
    }
    /* On a stack inside its stack, the thread has live frames below the stack pointer. */
    bool nested = gl_threads_have_nested_stacks() ||
                  gl_range_has(stack.range, (uintptr_t)thread->program_altstack.ss_sp);
    if (gl_range_has(stack.range, sp) && !nested && !thread->silent)
        stack.used_from = gl_max(sp - GL_RED_ZONE, stack.range.start);
    stack.range.start -= thread->guard_bytes;
    return stack;
}

/* Shell sort, since qsort allocates. */
static void sort(struct gl_thread_stack *stacks, size_t count)
{
    for (size_t gap = count / 3 + 1;; gap = gap / 3 + 1) {
        for (size_t i = gap; i < count; i++) {
            struct gl_thread_stack moved = stacks[i];
            size_t at = i;
            for (; at >= gap && stacks[at - gap].range.start > moved.range.start; at -= gap)
                stacks[at] = stacks[at - gap];
            stacks[at] = moved;
        }
        if (gap == 1)
            return;
    }
}

bool gl_stacks_list(struct gl_vector *stacks, const struct gl_vector *mappings)
{
    stacks->count = 0;
    GL_FOR_THREADS(thread)
    {
        struct gl_thread_stack stack =
            thread->tid > 0 ? gl_stack_of(thread, mappings) : (struct gl_thread_stack){0};
        if (stack.range.start >= stack.range.end)
            continue;
        struct gl_thread_stack *added = gl_vector_push(stacks, sizeof stack);
        if (!added)
            return false;
        *added = stack;
    }
    struct gl_thread_stack *all = stacks->items;
    sort(all, stacks->count);
    size_t kept = 0;
    for (size_t i = 0; i < stacks->count; i++) {
        if (kept && all[i].range.start < all[kept - 1].range.end) {
            all[kept - 1].range.end = gl_max(all[kept - 1].range.end, all[i].range.end);
            all[kept - 1].used_from = 0;
        } else {
            all[kept++] = all[i];
        }
    }
    stacks->count = kept;
    return true;
}
