#include "scan/held/updates.h"

#include "scan/threads/safepoint.h"

#include <sys/mman.h>

struct gl_ledger gl_held_ledger = GL_LEDGER_EMPTY;

/* An update from a handler that may have interrupted the holder of any lock, in a page of its own.
 */
struct deferred {
    struct deferred *next;
    struct gl_held_update update;
};

static struct deferred *_Atomic deferred_updates;

static void apply(struct gl_ledger *ledger, const struct gl_held_update *update)
{
    const struct gl_message *message = &update->message;
    if (update->verb == GL_UPDATE_CLOSE) {
        gl_ledger_close(ledger, message->source);
    } else if (update->verb == GL_UPDATE_REROUTE) {
        gl_ledger_reroute(ledger, message->source);
    } else if (update->verb == GL_UPDATE_EMPTY) {
        gl_ledger_saw_empty(ledger, message->source, message->since);
    } else if (update->verb != GL_UPDATE_SEND) {
        gl_ledger_epoll(ledger, (int)message->route, message->label,
                        update->count ? update->words[0] : 0,
                        update->verb == GL_UPDATE_EPOLL_REPLACE, message->since);
    } else if (gl_source_kind(message->source) == GL_HELD_EVENTFD) {
        for (unsigned i = 0; i < update->count; i++)
            gl_ledger_count_in(ledger, message->source, message->label, update->words[i]);
    } else {
        struct gl_channel *channel = gl_ledger_send(ledger, message);
        for (unsigned i = 0; i < update->count; i++)
            gl_ledger_hold(ledger, channel, update->words[i]);
    }
}

static void post_later(const struct gl_held_update *update)
{
    long page = gl_sys(SYS_mmap, NULL, sizeof(struct deferred), PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (page < 0) {
        gl_held_ledger.lost = true;
        return;
    }
    struct deferred *deferred = (struct deferred *)page;
    deferred->update = *update;
    deferred->next = deferred_updates;
    while (!atomic_compare_exchange_weak(&deferred_updates, &deferred->next, deferred))
        continue;
}

/* Newest first, which is safe: `since` exposes an update that comes out of order. */
static void apply_deferred(void)
{
    for (struct deferred *deferred = atomic_exchange(&deferred_updates, NULL), *next; deferred;
         deferred = next) {
        next = deferred->next;
        apply(&gl_held_ledger, &deferred->update);
        gl_sys(SYS_munmap, deferred, sizeof *deferred);
    }
}

struct gl_ledger *gl_held_acquire(void)
{
    gl_lock(&gl_held_ledger.lock, GL_RANK_HELD);
    if (GL_UNLIKELY(gl_peek(&deferred_updates)))
        apply_deferred();
    return &gl_held_ledger;
}

void gl_held_release(void)
{
    gl_unlock(&gl_held_ledger.lock);
}

struct gl_ledger *gl_held_enter(void)
{
    if (gl_defer_stops())
        return gl_held_acquire();
    gl_held_ledger.lost = true;
    gl_allow_stops();
    return NULL;
}

void gl_held_leave(void)
{
    gl_ledger_tidy(&gl_held_ledger);
    gl_held_release();
    gl_allow_stops();
}

void gl_held_post(const struct gl_held_update *update)
{
    if (gl_defer_stops()) {
        apply(gl_held_acquire(), update);
        gl_held_leave();
    } else {
        post_later(update);
        gl_allow_stops();
    }
}
