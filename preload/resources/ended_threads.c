#include "preload/resources/ended_threads.h"

#include "preload/stacks/sampler.h"
#include "scan/threads/safepoint.h"

enum { BY_CARRIER, BY_HANDLE };

struct entry {
    struct gl_key key;
    uint32_t stack; /* that created the thread; GL_NO_STACK in an entry that is over */
    bool ended;
    struct gl_range memory;
};

static struct gl_table entries = {.item_size = sizeof(struct entry)};
static size_t swept_count;

static bool is_current(void *entry, void *unused)
{
    (void)unused;
    return ((struct entry *)entry)->stack != GL_NO_STACK;
}

/* Both with stops deferred. */
static void put(struct entry entry)
{
    gl_stacks_lock();
    if (entries.count > 2 * swept_count + 64) {
        gl_table_sweep(&entries, is_current, NULL);
        swept_count = entries.count;
    }
    struct entry *place = gl_table_add(&entries, entry.key);
    if (place)
        *place = entry;
    gl_stacks_unlock();
}

static uint32_t take(struct gl_key key)
{
    gl_stacks_lock();
    struct entry *entry = gl_table_find(&entries, key);
    uint32_t stack = entry ? entry->stack : GL_NO_STACK;
    if (entry)
        entry->stack = GL_NO_STACK;
    gl_stacks_unlock();
    return stack;
}

void gl_thread_creating(const void *carrier)
{
    if (!gl_tracking_begin())
        return;
    put((struct entry){.key = {(uintptr_t)carrier, BY_CARRIER}, .stack = gl_sampler_stack_here()});
    gl_allow_stops();
}

void gl_thread_created(const void *carrier, uintptr_t handle)
{
    if (!gl_tracking_begin())
        return;
    put((struct entry){{handle, BY_HANDLE},
                       .stack = take((struct gl_key){(uintptr_t)carrier, BY_CARRIER})});
    gl_allow_stops();
}

void gl_thread_ending(uintptr_t handle, struct gl_range stack)
{
    if (!gl_tracking_begin())
        return;
    gl_stacks_lock();
    struct entry *entry = gl_table_find(&entries, (struct gl_key){handle, BY_HANDLE});
    if (entry) {
        entry->ended = true;
        entry->memory = stack;
    }
    gl_stacks_unlock();
    gl_allow_stops();
}

void gl_thread_released(uintptr_t handle)
{
    if (!handle || !gl_tracking_begin())
        return;
    take((struct gl_key){handle, BY_HANDLE});
    gl_allow_stops();
}

bool gl_ended_threads_write(struct gl_writer *writer)
{
    struct gl_table sums = GL_RESOURCE_SUMS;
    const struct entry *entry = NULL;
    for (size_t cursor = 0; (entry = gl_table_next(&entries, &cursor));)
        if (entry->ended && entry->stack != GL_NO_STACK &&
            !gl_resource_count(&sums, GL_RESOURCE_THREAD, entry->stack, entry->memory))
            return false;
    gl_resource_sums_write(&sums, writer);
    return true;
}

void gl_ended_threads_after_fork(void)
{
    GL_CHECK("lock.held", gl_stacks_are_locked());
    struct entry *entry = NULL;
    for (size_t cursor = 0; (entry = gl_table_next(&entries, &cursor));)
        entry->stack = GL_NO_STACK;
}
