#include "preload/stacks/recorder.h"

#include "preload/linker/loaded.h"
#include "preload/reporting/control_socket.h"
#include "preload/reporting/replies.h"
#include "preload/reporting/root_names.h"
#include "preload/reporting/swept.h"
#include "preload/reporting/uses.h"
#include "preload/stacks/cfi.h"
#include "preload/stacks/sampler.h"
#include "preload/stacks/state.h"
#include "scan/os/log.h"

#define STACK_TABLE_BYTES (64 * GL_MIB)

struct gl_hunt gl_hunt;

void gl_hunt_start(void)
{
    gl_hunt.start_ns = gl_now_ns();
    gl_loaded_init();
    if (gl_options.control)
        gl_tls_measure();
    if (gl_options.stacks == GL_STACKS_OFF)
        return;
    gl_walk_note_main_thread();
    const char *problem = gl_cfi_load();
    if (!problem && !gl_stacks_init(&gl_hunt.stacks, STACK_TABLE_BYTES))
        problem = "out of memory";
    if (problem)
        gl_log("cannot record allocation stacks: %s", problem);
    gl_hunt.unwinding = !problem;
    gl_sampler_begin();
}

uintptr_t gl_hunt_watch(uintptr_t address)
{
    struct gl_slot slot;
    if (!gl_heap_find(&gl_heap, address, &slot) || !gl_state_is_live(gl_slot_state(slot)))
        return 0;
    const struct gl_sample *old = gl_slot_sample(slot);
    struct gl_sample sample = old ? *old : (struct gl_sample){0};
    sample.watched = true;
    return gl_heap_add_sample(&gl_heap, slot, sample) ? gl_slot_range(slot).start : 0;
}

void gl_hunt_lock(void)
{
    gl_lock(&gl_hunt.lock, GL_RANK_STACKS);
}

void gl_hunt_unlock(bool in_child)
{
    if (in_child) {
        gl_hunt.start_ns = gl_now_ns();
        gl_sampler_after_fork();
        gl_ledger_after_fork();
        gl_uses_after_fork();
        gl_reports_after_fork();
        gl_server_after_fork();
    }
    gl_unlock(&gl_hunt.lock);
}
