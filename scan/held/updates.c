#include "scan/held/updates.h"

#include "scan/held/open_files.h"
#include "scan/threads/safepoint.h"

#include <sys/mman.h>
#include <sys/socket.h>

static struct gl_ledger process_ledger = GL_LEDGER_EMPTY;

/* An update from a signal handler that may have interrupted the holder of a lock. Each has a page
 * of its own, since the handler cannot allocate. */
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
        process_ledger.lost = true;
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
        apply(&process_ledger, &deferred->update);
        gl_sys(SYS_munmap, deferred, sizeof *deferred);
    }
}

uint64_t gl_held_clock(void)
{
    return atomic_load_explicit(&process_ledger.clock, memory_order_acquire);
}

void gl_held_mark_incomplete(void)
{
    process_ledger.lost = true;
}

void gl_held_expect_splice(int to)
{
    if (!gl_load_relaxed(&process_ledger.splices))
        process_ledger.splices = true;
    if (!gl_load_relaxed(&process_ledger.splices_to_socket) &&
        (to < 0 || gl_socket_option(to, SO_DOMAIN, AF_UNSPEC) == AF_UNIX))
        process_ledger.splices_to_socket = true;
}

struct gl_ledger *gl_held_locked_ledger(void)
{
    GL_CHECK_LOCKED(&process_ledger.lock);
    return &process_ledger;
}

bool gl_held_is_locked(void)
{
    return process_ledger.lock.state != 0;
}

void gl_held_discard_ledger(void)
{
    process_ledger = (struct gl_ledger)GL_LEDGER_EMPTY;
    process_ledger.lost = true;
}

struct gl_ledger *gl_held_acquire(void)
{
    gl_lock(&process_ledger.lock, GL_RANK_HELD);
    if (GL_UNLIKELY(gl_load_relaxed(&deferred_updates)))
        apply_deferred();
    return &process_ledger;
}

void gl_held_release(void)
{
    gl_unlock(&process_ledger.lock);
}

struct gl_ledger *gl_held_enter(void)
{
    if (gl_defer_stops())
        return gl_held_acquire();
    process_ledger.lost = true;
    gl_allow_stops();
    return NULL;
}

void gl_held_leave(void)
{
    gl_ledger_tidy(&process_ledger);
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
