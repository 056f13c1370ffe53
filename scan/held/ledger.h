/* ledger.h - which words the kernel was given, and through which channel.
 *
 * A *source* (source.h) is a kernel object, and a *record* is one word in one source. A *channel*
 * counts what went into a source, and knows up to which moment all of it has come out: when the
 * kernel says that N bytes are left, the records before the last N can go. The *clock* ticks at
 * each change, and so orders records against system calls. Nothing here asks the kernel anything.
 *
 * Locking  The caller holds `lock`, which ranks before own memory's.
 *
 * Invariants
 *   held.behind   A message is counted behind a record only if it entered the queue after that
 *                 record's message. Leaving a message uncounted only delays the release.
 *   held.later    An answer from the kernel releases no record made since the question was put.
 *   held.bounded  Sending a word again adds no record, and the number of channels is capped, so
 *                 the tables stop growing even if no cycle ever runs. */
#ifndef GL_HELD_LEDGER_H
#define GL_HELD_LEDGER_H

#include "scan/held/held.h"
#include "scan/held/source.h"
#include "scan/os/hash_table.h"

enum { GL_LEDGER_CHANNELS = 16384, GL_LEDGER_JOURNAL = 4096 };

struct gl_moment {
    uint64_t position; /* the channel's total */
    uint64_t serial;   /* the ledger's clock */
};

struct gl_channel {
    struct gl_key key;         /* the source */
    uint64_t total;            /* the weight of all its messages */
    uint64_t last_serial;      /* the ledger's clock at its last message or record */
    uint64_t counted_since;    /* the same before the last call that added to `total` */
    struct gl_moment released; /* records up to here may go */
    struct gl_moment emptied;  /* had left the queue at the last refresh */
    uint64_t seen_empty;       /* the ledger's clock before a wrapper last found it so */
    uint64_t route;            /* address, priority or type of its messages */
    gl_source successor;       /* takes over the released words: a signal that may be pending */
    gl_source owner;           /* of a request: its ring's or context's results */
    uint32_t pending;          /* requests that have not completed */
    int label;                 /* the descriptor or id that was last used, or -1 */
    bool unordered;            /* routes differ, so only an empty queue proves anything */
    bool occupied;             /* scratch, for sweeping */
};

struct gl_record {
    struct gl_key key;      /* the word and the source */
    struct gl_moment added; /* in a set, the position counts the word's registrations */
    gl_source destination;  /* takes it over, in place of the channel's successor */
    int label;
    bool reported; /* by a wrapper, and not only found in the kernel */
};

struct gl_ledger {
    struct gl_lock lock;
    _Atomic uint64_t clock; /* read without the lock */
    _Atomic bool lost;      /* some word could not be recorded; set without the lock */
    /* Set for good, without the lock, before a splice or tee: what has left a pipe may live on. */
    _Atomic bool splices, splices_to_socket;
    struct gl_table records, channels;
    struct gl_table epoll_slots;
    size_t size_after_sweep;
    struct gl_key *journal; /* the records stamped after `journal_since` */
    uint64_t journal_since;
    size_t journal_count; /* beyond GL_LEDGER_JOURNAL, it is incomplete */
};

struct gl_epoll_slot {
    struct gl_key key; /* the instance's descriptor plus one, and the watched one */
    uint64_t word, serial;
};

#define GL_LEDGER_EMPTY                                                                 \
    {                                                                                   \
        .records = {sizeof(struct gl_record)}, .channels = {sizeof(struct gl_channel)}, \
        .epoll_slots = {sizeof(struct gl_epoll_slot)},                                  \
    }

/* Something that a successful call put into a queue. */
struct gl_message {
    gl_source source, successor;
    uint64_t since;  /* the ledger's clock before the call */
    uint64_t weight; /* at most what it adds to the queue's backlog */
    uint64_t route;
    int label;
};

/* Advances the clock, and returns it. */
uint64_t gl_ledger_tick(struct gl_ledger *ledger);

struct gl_channel *gl_ledger_find(const struct gl_ledger *ledger, gl_source source);

/* These return NULL, and set `lost`, when memory runs out; gl_ledger_hold accepts that NULL. A
 * channel is valid until the next call that may add one. */
struct gl_channel *gl_ledger_open(struct gl_ledger *ledger, gl_source source, int label);
struct gl_channel *gl_ledger_send(struct gl_ledger *ledger, const struct gl_message *message);
struct gl_channel *gl_ledger_request(struct gl_ledger *ledger, gl_source source, gl_source owner,
                                     int label);

/* Holds `word`, if it may be a heap address, until what the channel has counted is released. */
void gl_ledger_hold(struct gl_ledger *ledger, struct gl_channel *channel, uint64_t word);

/* The same, and from then on as a message in the queue `destination`. */
void gl_ledger_hold_for(struct gl_ledger *ledger, struct gl_channel *channel, uint64_t word,
                        gl_source destination);

/* Adds a registration of `word` to a set. Returns false unless it may be a heap address. */
bool gl_ledger_count_in(struct gl_ledger *ledger, gl_source set, int label, uint64_t word);

/* Holds a word that the kernel listed. Returns whether it was unknown. */
bool gl_ledger_adopt(struct gl_ledger *ledger, const struct gl_message *message, uint64_t word);

/* Whether a wrapper has told of a word that was found in `source`. */
bool gl_ledger_was_reported(const struct gl_ledger *ledger, gl_source source, uint64_t word);

struct gl_moment gl_ledger_now(const struct gl_ledger *ledger, const struct gl_channel *channel);

/* What `source` holds may leave later than what it is given from now on. */
void gl_ledger_reroute(struct gl_ledger *ledger, gl_source source);

/* The queue was empty at some time after `since`. The next survey takes that for its answer. */
void gl_ledger_saw_empty(struct gl_ledger *ledger, gl_source source, uint64_t since);

/* One request of `source` is over. */
void gl_ledger_complete(struct gl_ledger *ledger, gl_source source);

/* Releases all that `source` holds. */
void gl_ledger_close(struct gl_ledger *ledger, gl_source source);

/* Releases every channel whose owner is `owner`. */
void gl_ledger_close_owned(struct gl_ledger *ledger, gl_source owner);

/* At some time after `asked`, the queue held at most `backlog`. The last `in_transit` to leave it
 * may not have reached their reader yet, and wait for the next answer. */
void gl_ledger_settle(struct gl_ledger *ledger, gl_source source, struct gl_moment asked,
                      uint64_t backlog, uint64_t in_transit);

/* A successful epoll_ctl. `word` is 0 for a deletion; `replaces` unless it added a registration. */
void gl_ledger_epoll(struct gl_ledger *ledger, int instance, int watched, uint64_t word,
                     bool replaces, uint64_t since);

/* The clock when the kernel was last asked for a complete list of a set, or 0. */
struct gl_listed {
    uint64_t epoll, eventfd;
    bool epoll_unlistable; /* so go by the count of registrations */
};

/* Drops what was released. */
void gl_ledger_sweep(struct gl_ledger *ledger, struct gl_listed listed);

/* Sweeps if the tables have doubled. What the wrappers released never returns to the program, so
 * this is safe during marking. */
void gl_ledger_tidy(struct gl_ledger *ledger);

/* From now on, a visit of `only_new` words leaves out those that are not given again. */
void gl_ledger_restart_journal(struct gl_ledger *ledger);

void gl_ledger_visit(const struct gl_ledger *ledger, gl_held_visitor *visit, void *context,
                     bool only_new);

#endif
