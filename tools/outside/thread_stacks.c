#include "tools/outside/thread_stacks.h"

#include <stdlib.h>
#include <string.h>

enum { HEADER_BYTES = 704, CONTROL_BLOCK_ALIGNMENT = 64, SMALLEST_STACK = 16384 };

struct search {
    struct window *window;
    LIST(uintptr_t) found;
};

/* A control block lies at the top of its thread's stack, and has the stack's start, size and guard
 * size in a row, at an offset that depends on the version. */
static struct gl_range stack_block_of(struct target *target, uintptr_t control_block, size_t *guard)
{
    for (size_t offset = HEADER_BYTES; offset < CONTROL_BLOCK_BYTES; offset += 8) {
        uintptr_t at = control_block + offset;
        struct gl_range block = gl_range_at(target_word(target, at), target_word(target, at + 8));
        *guard = target_word(target, at + 16);
        if (block.start != 0 && block.start % 8 == 0 && gl_range_has(block, at) &&
            block.end - block.start >= SMALLEST_STACK && block.end - control_block <= 2 * GL_PAGE &&
            *guard % GL_PAGE == 0 && *guard < block.end - block.start &&
            target_mapping_at(target, block.start + *guard) != NULL)
            return block;
    }
    return (struct gl_range){0};
}

/* A thread that runs on some other stack has live frames anywhere in its own. */
static void add_live_stack(struct heap_layout *layout, struct target *target,
                           const struct thread *thread)
{
    uintptr_t sp = thread->registers.rsp;
    size_t guard = 0;
    struct gl_range stack = stack_block_of(target, thread->registers.fs_base, &guard);
    const struct mapping *main_stack = target_mapping_at(target, target->in_main_stack);
    if (stack.start == stack.end && main_stack != NULL && thread->id == target->pid)
        stack = main_stack->range;
    uintptr_t used = stack.start;
    if (gl_range_has(stack, sp))
        used = gl_max(gl_align_down(gl_excess(sp, RED_ZONE), 8), stack.start);
    if (used > stack.start)
        APPEND(layout->zones, (struct zone){{stack.start, used}, 0});
    if (used < stack.end)
        APPEND(layout->zones, (struct zone){{used, gl_align_up(stack.end, 8)}, thread->id});
}

/* A control block points to itself with its first word and its third. */
static void find_control_blocks(void *context, struct gl_range range, const struct mapping *mapping,
                                const struct zone *zone)
{
    struct search *search = context;
    uint64_t words[3];
    if (zone != NULL || mapping->shared || *mapping->name == '/')
        return;
    for (uintptr_t at = gl_align_up(range.start, CONTROL_BLOCK_ALIGNMENT);
         at + sizeof words <= range.end; at += CONTROL_BLOCK_ALIGNMENT) {
        memcpy(words, window_at(search->window, at, sizeof words, range.end), sizeof words);
        if (words[0] == at && words[2] == at)
            APPEND(search->found, at);
    }
}

void thread_stacks_find(struct heap_layout *layout, struct target *target)
{
    FOR_EACH (thread, target->threads) {
        APPEND(layout->control_blocks, thread->registers.fs_base);
        add_live_stack(layout, target, thread);
    }
    /* glibc keeps the stacks of threads that have ended. Their control blocks still own memory.
     * One without a guard may be the program's, and in use for something else. */
    struct search search = {.window = window_new(target)};
    heap_layout_each_root(layout, target, find_control_blocks, &search);
    FOR_EACH (found, search.found) {
        size_t guard = 0;
        struct gl_range stack = stack_block_of(target, *found, &guard);
        if (stack.start == stack.end || guard == 0)
            continue;
        APPEND(layout->zones, (struct zone){{stack.start, *found}, 0});
        APPEND(layout->control_blocks, *found);
    }
    free(search.found.items);
    free(search.window);
}
