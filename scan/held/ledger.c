#include "scan/held/ledger.h"

#include "scan/os/own.h"

enum { TIDY_MIN_SIZE = 1024 };

static const char *const phrases[GL_HELD_KINDS] = {
    [GL_HELD_PIPE] = "message in a pipe",
    [GL_HELD_SPLICED] = "buffer spliced into a pipe",
    [GL_HELD_SOCKET] = "message in a socket",
    [GL_HELD_RECEIVED] = "message in a socket",
    [GL_HELD_POSIX_QUEUE] = "message in a POSIX queue",
    [GL_HELD_NOTIFICATION] = "message queue notification",
    [GL_HELD_SYSV_QUEUE] = "message in a System V queue",
    [GL_HELD_SIGNAL] = "queued signal",
    [GL_HELD_TIMER] = "timer",
    [GL_HELD_LIBC_REQUEST] = "asynchronous request of libc",
    [GL_HELD_THREAD] = "address registered for a thread",
    [GL_HELD_UNTRACKED] = "message in a queue",
    [GL_HELD_EPOLL] = "epoll registration",
    [GL_HELD_EVENTFD] = "eventfd counter",
    [GL_HELD_AIO_REQUEST] = "AIO request",
    [GL_HELD_AIO_RESULT] = "AIO completion",
    [GL_HELD_RING_REQUEST] = "io_uring request",
    [GL_HELD_RING_RESULT] = "io_uring completion",
    [GL_HELD_RING_RESOURCE] = "io_uring resource",
    [GL_HELD_RING_BUFFERS] = "io_uring registered buffer",
};

uint64_t gl_ledger_tick(struct gl_ledger *ledger)
{
    GL_CHECK_LOCKED(&ledger->lock);
    uint64_t serial = gl_load_relaxed(&ledger->clock) + 1;
    atomic_store_explicit(&ledger->clock, serial, memory_order_release);
    return serial;
}

static void *add(struct gl_ledger *ledger, struct gl_table *table, struct gl_key key)
{
    GL_CHECK_LOCKED(&ledger->lock);
    void *item = gl_table_add(table, key);
    if (!item)
        ledger->lost = true;
    return item;
}

static void journal(struct gl_ledger *ledger, struct gl_key key)
{
    if (!ledger->journal && !ledger->journal_count)
        ledger->journal = gl_own_alloc(GL_LEDGER_JOURNAL * sizeof key);
    if (ledger->journal && ledger->journal_count < GL_LEDGER_JOURNAL)
        ledger->journal[ledger->journal_count++] = key;
    else
        ledger->journal_count = GL_LEDGER_JOURNAL + 1;
}

static struct gl_key record_key(uint64_t word, gl_source source)
{
    return (struct gl_key){word & GL_ADDRESS_MASK, source};
}

static struct gl_record *stamp_record(struct gl_ledger *ledger, struct gl_key key, int label)
{
    struct gl_record *record = add(ledger, &ledger->records, key);
    if (!record)
        return NULL;
    /* Also a known word: when it was last visited, its block may have been free. */
    if (record->added.serial <= ledger->journal_since)
        journal(ledger, key);
    record->added.serial = gl_ledger_tick(ledger);
    record->label = label;
    return record;
}

/* ---- Channels ---- */

struct gl_channel *gl_ledger_find(const struct gl_ledger *ledger, gl_source source)
{
    GL_CHECK_LOCKED(&ledger->lock);
    return gl_table_find(&ledger->channels, (struct gl_key){source, 0});
}

struct gl_channel *gl_ledger_open(struct gl_ledger *ledger, gl_source source, int label)
{
    struct gl_channel *channel = add(ledger, &ledger->channels, (struct gl_key){source, 0});
    if (channel)
        channel->label = label;
    return channel;
}

struct gl_moment gl_ledger_now(const struct gl_ledger *ledger, const struct gl_channel *channel)
{
    return (struct gl_moment){channel->total, gl_load_relaxed(&ledger->clock)};
}

/* held.bounded: pipes, sockets and threads end without any call that a wrapper sees. */
static bool is_capped(gl_source source)
{
    enum gl_held_kind kind = gl_source_kind(source);
    return kind == GL_HELD_PIPE || kind == GL_HELD_SOCKET || kind == GL_HELD_THREAD ||
           (kind == GL_HELD_SIGNAL && gl_source_thread(source));
}

static gl_source within_cap(const struct gl_ledger *ledger, gl_source source)
{
    if (is_capped(source) && ledger->channels.count >= GL_LEDGER_CHANNELS &&
        !gl_ledger_find(ledger, source))
        return gl_source_of(GL_HELD_UNTRACKED, gl_source_kind(source));
    return source;
}

struct gl_channel *gl_ledger_send(struct gl_ledger *ledger, const struct gl_message *message)
{
    gl_source source = within_cap(ledger, message->source);
    struct gl_channel *channel = gl_ledger_open(ledger, source, message->label);
    if (!channel)
        return NULL;
    GL_CHECK("held.bounded", !is_capped(source) || channel->last_serial ||
                                 ledger->channels.count <= GL_LEDGER_CHANNELS || ledger->lost);
    if (channel->last_serial && channel->route != message->route)
        channel->unordered = true;
    channel->route = message->route;
    if (message->successor)
        channel->successor = message->successor;
    /* held.behind: a message that was recorded during the call may be the later one. */
    if (message->weight && channel->last_serial <= message->since) {
        channel->total += message->weight;
        channel->counted_since = message->since;
    }
    channel->last_serial = gl_ledger_tick(ledger);
    return channel;
}

/* A queue that stands for both: all of their kind, or one that is never empty. */
static gl_source either(gl_source one, gl_source other)
{
    if (!one || !other || one == other)
        return one | other;
    bool was_merged = gl_source_kind(one) == GL_HELD_UNTRACKED;
    uint64_t kind = was_merged ? gl_source_id(one) : gl_source_kind(one);
    return gl_source_of(GL_HELD_UNTRACKED, kind == gl_source_kind(other) ? kind : GL_HELD_NOTHING);
}

void gl_ledger_hold_for(struct gl_ledger *ledger, struct gl_channel *channel, uint64_t word,
                        gl_source destination)
{
    if (!channel || !gl_may_point_to_heap(word))
        return;
    struct gl_key key = record_key(word, channel->key.first);
    struct gl_record *record = stamp_record(ledger, key, channel->label);
    if (!record)
        return;
    record->added.position = channel->total;
    record->destination = either(record->destination, destination);
    record->reported = true;
    channel->last_serial = record->added.serial;
}

void gl_ledger_hold(struct gl_ledger *ledger, struct gl_channel *channel, uint64_t word)
{
    gl_ledger_hold_for(ledger, channel, word, 0);
}

void gl_ledger_reroute(struct gl_ledger *ledger, gl_source source)
{
    struct gl_channel *channel = gl_ledger_find(ledger, source);
    if (channel)
        channel->unordered = true;
}

void gl_ledger_saw_empty(struct gl_ledger *ledger, gl_source source, uint64_t since)
{
    struct gl_channel *channel = gl_ledger_find(ledger, source);
    if (channel)
        channel->seen_empty = gl_max(channel->seen_empty, since);
}

static bool is_set(gl_source source)
{
    return gl_source_kind(source) == GL_HELD_EPOLL || gl_source_kind(source) == GL_HELD_EVENTFD;
}

bool gl_ledger_adopt(struct gl_ledger *ledger, const struct gl_message *message, uint64_t word)
{
    gl_source source = message->source;
    struct gl_key key = record_key(word, source);
    bool unknown = !gl_table_find(&ledger->records, key);
    struct gl_channel *channel =
        is_set(source) ? NULL : gl_ledger_open(ledger, source, message->label);
    struct gl_record *record = stamp_record(ledger, key, message->label);
    if (record && channel) {
        record->added.position = channel->total;
        channel->last_serial = record->added.serial;
        channel->successor = message->successor;
    }
    return unknown;
}

static bool has_report(const struct gl_ledger *ledger, gl_source source, uint64_t word)
{
    GL_CHECK_LOCKED(&ledger->lock);
    const struct gl_record *record = gl_table_find(&ledger->records, record_key(word, source));
    return record && record->reported;
}

bool gl_ledger_was_reported(const struct gl_ledger *ledger, gl_source source, uint64_t word)
{
    if (gl_source_kind(source) != GL_HELD_RECEIVED)
        return has_report(ledger, source, word);
    /* A wrapper knows only the sending end, and the kernel does not say which that is. */
    size_t cursor = 0;
    for (const struct gl_channel *channel; (channel = gl_table_next(&ledger->channels, &cursor));)
        if (gl_source_kind(channel->key.first) == GL_HELD_SOCKET &&
            has_report(ledger, channel->key.first, word))
            return true;
    return false;
}

struct gl_channel *gl_ledger_request(struct gl_ledger *ledger, gl_source source, gl_source owner,
                                     int label)
{
    struct gl_channel *channel = gl_ledger_open(ledger, source, label);
    if (channel) {
        channel->owner = owner;
        channel->pending++;
    }
    return channel;
}

static void close_channel(struct gl_ledger *ledger, struct gl_channel *channel)
{
    channel->pending = 0;
    channel->released = gl_ledger_now(ledger, channel);
}

void gl_ledger_complete(struct gl_ledger *ledger, gl_source source)
{
    struct gl_channel *channel = gl_ledger_find(ledger, source);
    if (channel && channel->pending && --channel->pending == 0)
        close_channel(ledger, channel);
}

void gl_ledger_close(struct gl_ledger *ledger, gl_source source)
{
    struct gl_channel *channel = gl_ledger_find(ledger, source);
    if (channel)
        close_channel(ledger, channel);
}

void gl_ledger_close_owned(struct gl_ledger *ledger, gl_source owner)
{
    GL_CHECK_LOCKED(&ledger->lock);
    size_t cursor = 0;
    for (struct gl_channel *channel; (channel = gl_table_next(&ledger->channels, &cursor));)
        if (channel->owner == owner)
            close_channel(ledger, channel);
}

void gl_ledger_settle(struct gl_ledger *ledger, gl_source source, struct gl_moment asked,
                      uint64_t backlog, uint64_t in_transit)
{
    struct gl_channel *channel = gl_ledger_find(ledger, source);
    if (!channel || backlog > asked.position || (backlog && channel->unordered))
        return;
    struct gl_moment emptied = {asked.position - backlog, asked.serial};
    if (emptied.position >= channel->emptied.position + in_transit)
        channel->released = (struct gl_moment){emptied.position - in_transit, asked.serial};
    else
        channel->released = channel->emptied;
    channel->emptied = emptied;
    GL_CHECK("held.later", channel->released.serial <= asked.serial);
}

/* ---- Sets, and the count of registrations for when the kernel cannot be asked ---- */

bool gl_ledger_count_in(struct gl_ledger *ledger, gl_source set, int label, uint64_t word)
{
    struct gl_record *record =
        gl_may_point_to_heap(word) ? stamp_record(ledger, record_key(word, set), label) : NULL;
    if (record) {
        record->added.position++;
        record->reported = true;
    }
    return record != NULL;
}

static struct gl_key epoll_key(uint64_t word)
{
    return record_key(word, gl_source_of(GL_HELD_EPOLL, 0));
}

void gl_ledger_epoll(struct gl_ledger *ledger, int instance, int watched, uint64_t word,
                     bool replaces, uint64_t since)
{
    struct gl_key key = {(uint64_t)instance + 1, (uint64_t)watched};
    struct gl_epoll_slot *slot = gl_table_find(&ledger->epoll_slots, key);
    /* Which of two overlapping calls came last is unknown, so then nothing is ever replaced. */
    bool overlapped = slot && slot->serial > since;
    if (slot && slot->word && replaces && !overlapped) {
        struct gl_record *replaced = gl_table_find(&ledger->records, epoll_key(slot->word));
        if (replaced && replaced->added.position)
            replaced->added.position--;
    }
    bool held = gl_ledger_count_in(ledger, gl_source_of(GL_HELD_EPOLL, 0), watched, word);
    if (held)
        slot = add(ledger, &ledger->epoll_slots, key);
    if (slot) {
        slot->word = held && !overlapped ? word : 0;
        slot->serial = gl_ledger_tick(ledger);
    }
}

/* ---- Sweeping ---- */

struct sweep {
    struct gl_ledger *ledger;
    struct gl_listed listed;
    struct gl_vector handed_on; /* of gl_key: word and successor */
};

static gl_source successor_of(const struct gl_ledger *ledger, const struct gl_record *record,
                              const struct gl_channel *channel)
{
    enum gl_held_kind kind = gl_source_kind(channel->key.first);
    /* Nothing tells when a network socket or its receiver is done with the pages. */
    if (kind == GL_HELD_SPLICED && ledger->splices)
        return gl_source_of(GL_HELD_UNTRACKED, GL_HELD_NOTHING);
    if (ledger->splices_to_socket &&
        (kind == GL_HELD_PIPE || kind == GL_HELD_SOCKET || kind == GL_HELD_RECEIVED))
        return gl_source_of(GL_HELD_UNTRACKED, GL_HELD_SOCKET);
    return record->destination ? record->destination : channel->successor;
}

static bool keep_record(void *item, void *context)
{
    const struct gl_record *record = item;
    struct sweep *sweep = context;
    gl_source source = record->key.second;
    if (gl_source_kind(source) == GL_HELD_EVENTFD)
        return record->added.serial > sweep->listed.eventfd;
    if (gl_source_kind(source) == GL_HELD_EPOLL) {
        if (sweep->listed.epoll)
            return record->added.serial > sweep->listed.epoll;
        return !sweep->listed.epoll_unlistable || record->added.position || !record->reported;
    }
    struct gl_channel *channel = gl_ledger_find(sweep->ledger, source);
    if (!channel)
        return true; /* memory ran out */
    GL_CHECK("held.behind", record->added.position == channel->total ||
                                record->added.serial <= channel->counted_since ||
                                sweep->ledger->lost);
    bool keep = record->added.position > channel->released.position ||
                record->added.serial > channel->released.serial;
    GL_CHECK("held.later", keep || record->added.serial <= channel->released.serial);
    gl_source successor = keep ? 0 : successor_of(sweep->ledger, record, channel);
    if (successor) {
        struct gl_key *handed = gl_vector_push(&sweep->handed_on, sizeof *handed);
        if (handed)
            *handed = (struct gl_key){record->key.first, successor};
        keep = !handed;
    }
    channel->occupied |= keep;
    return keep;
}

static bool keep_channel(void *item, void *context)
{
    (void)context;
    struct gl_channel *channel = item;
    bool keep = channel->occupied || channel->pending;
    channel->occupied = false;
    return keep;
}

static bool keep_epoll_slot(void *item, void *context)
{
    const struct gl_epoll_slot *slot = item;
    const struct gl_ledger *ledger = context;
    return slot->word && gl_table_find(&ledger->records, epoll_key(slot->word));
}

void gl_ledger_sweep(struct gl_ledger *ledger, struct gl_listed listed)
{
    GL_CHECK_LOCKED(&ledger->lock);
    struct sweep sweep = {.ledger = ledger, .listed = listed};
    gl_table_sweep(&ledger->records, keep_record, &sweep);
    gl_table_sweep(&ledger->channels, keep_channel, NULL);
    gl_table_sweep(&ledger->epoll_slots, keep_epoll_slot, ledger);

    const struct gl_key *handed = sweep.handed_on.items;
    size_t count = sweep.handed_on.count;
    for (size_t i = 0; i < count; i++) {
        struct gl_message message = {
            .source = handed[i].second, .since = UINT64_MAX, .weight = 1, .label = -1};
        struct gl_channel *channel = gl_ledger_send(ledger, &message);
        if (channel)
            channel->unordered = true; /* it may have been sent at any time, or never */
        gl_ledger_hold(ledger, channel, handed[i].first);
    }
    gl_vector_free(&sweep.handed_on, sizeof *handed);
    ledger->size_after_sweep = ledger->records.count + ledger->channels.count;
}

void gl_ledger_tidy(struct gl_ledger *ledger)
{
    size_t size = ledger->records.count + ledger->channels.count;
    if (size >= TIDY_MIN_SIZE + 2 * ledger->size_after_sweep)
        gl_ledger_sweep(ledger, (struct gl_listed){0});
}

/* ---- Visiting ---- */

void gl_ledger_restart_journal(struct gl_ledger *ledger)
{
    GL_CHECK_LOCKED(&ledger->lock);
    ledger->journal_since = gl_load_relaxed(&ledger->clock);
    ledger->journal_count = 0;
}

static void visit_record(const struct gl_record *record, gl_held_visitor *visit, void *context)
{
    visit(context, record->key.first, phrases[gl_source_kind(record->key.second)], record->label);
}

void gl_ledger_visit(const struct gl_ledger *ledger, gl_held_visitor *visit, void *context,
                     bool only_new)
{
    GL_CHECK_LOCKED(&ledger->lock);
    const struct gl_record *record;
    if (only_new && ledger->journal_count <= GL_LEDGER_JOURNAL) {
        for (size_t i = 0; i < ledger->journal_count; i++)
            if ((record = gl_table_find(&ledger->records, ledger->journal[i])))
                visit_record(record, visit, context);
        return;
    }
    for (size_t cursor = 0; (record = gl_table_next(&ledger->records, &cursor));)
        visit_record(record, visit, context);
}
