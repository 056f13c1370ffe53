/* updates.h - the process's ledger, and the way into it from any thread or signal handler.
 *
 * Signals  Everything down to gl_held_post is async-signal-safe and leaves errno alone. */
#ifndef GL_UPDATES_H
#define GL_UPDATES_H

#include "scan/held/ledger.h"

enum gl_update_verb {
    GL_UPDATE_SEND,          /* the words went into the message's source */
    GL_UPDATE_CLOSE,         /* the source is gone */
    GL_UPDATE_REROUTE,       /* its next messages go elsewhere */
    GL_UPDATE_EMPTY,         /* it was found empty */
    GL_UPDATE_EPOLL_ADD,     /* route: the instance; label: the watched descriptor */
    GL_UPDATE_EPOLL_REPLACE, /* likewise; without a word, a deletion */
};

enum { GL_UPDATE_WORDS = 16 };

struct gl_held_update {
    struct gl_message message;
    enum gl_update_verb verb;
    unsigned count;
    uint64_t words[GL_UPDATE_WORDS];
};

/* For gl_message.since. */
uint64_t gl_held_clock(void);

/* Some word could not be recorded. */
void gl_held_mark_incomplete(void);

/* Before a splice or tee. `to` is -1 if the file cannot be asked. */
void gl_held_expect_splice(int to);

void gl_held_post(const struct gl_held_update *update);

/* Locks the ledger, up to date, for a thread that cannot be stopped. */
struct gl_ledger *gl_held_acquire(void);
void gl_held_release(void);

/* The same for a wrapper. Returns NULL, with nothing to undo, in a signal handler that interrupted
 * the collector's code: then the ledger is marked as incomplete. */
struct gl_ledger *gl_held_enter(void);
void gl_held_leave(void);

/* Whether any thread has the lock; and the ledger, for the one that does. */
bool gl_held_is_locked(void);
struct gl_ledger *gl_held_locked_ledger(void);

/* Starts again, unlocked and incomplete, without touching the old tables. */
void gl_held_discard_ledger(void);

#endif
