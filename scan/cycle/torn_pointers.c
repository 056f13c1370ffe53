/* torn_pointers.c - looking again for pointers that were in pieces at the verdict.
 *
 * A generic swap moves a pointer a byte at a time, and a thread may be stopped halfway. Once it has
 * run on, the pointer is whole again: near where its registers pointed, or in a root. Marking more
 * after the verdict is always safe. The program may be moving it again, so this is no guarantee. */
#include "scan/cycle/greying.h"
#include "scan/cycle/pacing.h"
#include "scan/cycle/steps.h"

#define WINDOW (256 * GL_KIB)
#define MANY_ROOTS (4 * GL_MIB)
#define PATIENCE (20 * GL_MS)
enum { LOOKS = 3 };

static void queue_surroundings(struct gl_cycle *cycle, const struct gl_thread *thread)
{
    for (size_t i = 0; i < gl_min(thread->register_count, GL_REGISTER_WORDS); i++) {
        uintptr_t address = gl_align_down(thread->registers[i], 8);
        struct gl_slot slot;
        if (gl_heap_find(cycle->heap, address, &slot))
            gl_marker_dirty(cycle->marking.leader,
                            gl_range_clip(gl_slot_range(slot),
                                          (struct gl_range){address - WINDOW, address + WINDOW}));
    }
}

void gl_cycle_find_torn_pointers(struct gl_cycle *cycle)
{
    if (cycle->program_thread || !gl_world_await_resumption(PATIENCE))
        return;
    cycle->first_pass_done = true;
    for (int looks = 0; looks < LOOKS && (!looks || cycle->last_root_bytes <= MANY_ROOTS);
         looks++) {
        GL_FOR_THREADS(thread)
        {
            if (thread->tid > 0 && gl_world_suspended_last(thread))
                queue_surroundings(cycle, thread);
        }
        gl_cycle_grey_roots(cycle, (struct gl_root_pass){.share = GL_ROOTS_INHERITED,
                                                         .barrier = cycle->barrier,
                                                         .most_mappings = cycle->hurried_mappings});
        gl_marking_drain(&cycle->marking, 1, gl_cycle_pace, cycle);
    }
}
