#include "preload/reporting/history.h"

#include "preload/host/host.h"
#include "preload/stacks/sampler.h"
#include "preload/stacks/stack_table.h"
#include "scan/os/service.h"
#include "scan/report/blame.h"
#include "scan/threads/safepoint.h"

static struct gl_swept swept;
static struct gl_groups uses;
static struct gl_lock uses_lock;

static enum gl_leak_kind kind_of(enum gl_fate fate)
{
    if (fate == GL_FATE_KEPT)
        return GL_LEAK_DIRECT;
    return fate == GL_FATE_PARKED ? GL_LEAK_PARKED : GL_LEAK_RECLAIMED;
}

static void on_sampled(struct gl_slot slot, struct gl_sample sample, enum gl_fate fate)
{
    gl_swept_add_sample(&swept, slot, sample, kind_of(fate),
                        gl_options.stacks == GL_STACKS_SAMPLED);
}

static void on_unsampled(unsigned class, size_t slot_size, size_t count, enum gl_fate fate)
{
    gl_swept_add_slots(&swept, class, slot_size, count, kind_of(fate));
}

static void on_finished(void)
{
    if (gl_swept_finish(&swept, gl_options.stacks == GL_STACKS_SAMPLED ? gl_sampler_focus() : NULL))
        gl_sampler_refocus();
}

const struct gl_sweep_observer gl_history_sweep_observer = {on_sampled, on_unsampled, on_finished};

void gl_history_add_use(struct gl_slot slot, bool named)
{
    const struct gl_sample *sample =
        named ? gl_sample_to_blame(&gl_heap, gl_stack_table(), slot) : NULL;
    gl_history_lock();
    gl_groups_count(&uses, slot, sample, 0, GL_NO_STACK);
    gl_history_unlock();
}

const struct gl_swept *gl_history_swept(void)
{
    return &swept;
}

const struct gl_groups *gl_history_uses(void)
{
    return &uses;
}

void gl_history_lock(void)
{
    GL_CHECK("lock.stopped", gl_on_service_thread() || gl_stops_are_deferred());
    gl_lock(&uses_lock, GL_RANK_USES);
}

void gl_history_unlock(void)
{
    gl_unlock(&uses_lock);
}

void gl_history_after_fork(void)
{
    GL_CHECK_LOCKED(&uses_lock);
    gl_swept_after_fork(&swept, gl_sampler_focus());
    if (uses.index)
        gl_groups_free(&uses);
}
