#include "preload/stacks/stack_table.h"

#include "scan/threads/safepoint.h"

#define TABLE_BYTES (64 * GL_MIB)

_Atomic bool gl_stack_table_opened;
static struct gl_stacks table;
static struct gl_lock lock;

void gl_stacks_lock(void)
{
    GL_CHECK("lock.stopped", gl_stops_are_deferred());
    gl_lock(&lock, GL_RANK_STACKS);
}

void gl_stacks_unlock(void)
{
    gl_unlock(&lock);
}

bool gl_stacks_are_locked(void)
{
    return lock.state != 0;
}

bool gl_stack_table_open(void)
{
    gl_stack_table_opened = gl_stacks_init(&table, TABLE_BYTES);
    return gl_stack_table_opened;
}

const struct gl_stacks *gl_stack_table(void)
{
    return &table;
}

uint32_t gl_stack_table_add(struct gl_stack stack)
{
    uint32_t id = gl_stacks_find(&table, stack);
    if (id != GL_NO_STACK || !stack.depth)
        return id;
    gl_stacks_lock();
    id = gl_stacks_add(&table, stack);
    gl_stacks_unlock();
    return id;
}
