#include "preload/hunt/uses.h"

#include "preload/hunt/hunt.h"
#include "preload/hunt/state.h"

static struct gl_groups uses;

void gl_hunt_on_use(struct gl_slot slot, bool named)
{
    gl_lock(&gl_hunt.lock);
    gl_groups_count(&uses, slot, named ? gl_slot_note(slot) : NULL, 0, GL_NO_STACK);
    gl_unlock(&gl_hunt.lock);
}

const struct gl_groups *gl_uses(void)
{
    return &uses;
}

void gl_uses_after_fork(void)
{
    if (uses.index)
        gl_groups_free(&uses);
}
