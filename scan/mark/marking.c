#include "scan/mark/marking.h"

#include "scan/mark/guarded_words.h"
#include "scan/os/guard.h"
#include "scan/os/pages.h"
#include "scan/os/service.h"

#define STEP_BYTES (32 * GL_KIB)
/* Waking a helper costs about as much as this many steps. */
enum { STEPS_ALONE = 4, RESERVED_PACKETS = 8 };
/* An assist is short, and gives back what it has not done. So it takes little at a time. */
enum { ASSISTANTS_SHARE = 64 };

struct gl_packet {
    struct gl_packet *next;
    size_t count;
    struct gl_range work[GL_MARKER_STACK / 2];
};

/* What an assistant has left to the leader. */
struct referral {
    struct gl_range range;
    enum {
        REFERRED_ROOT,
        REFERRED_SPARSE, /* only its touched pages are to be read */
        REFERRED_UNREAD, /* never queued again, or assistants would send it back for ever */
    } kind;
};

static void wake_helpers(struct gl_marking *marking)
{
    marking->wakeups++;
    if (marking->helper_count)
        gl_futex_wake_all(&marking->wakeups);
}

static void wake_leader(struct gl_marking *marking)
{
    marking->leader_wakeups++;
    if (marking->leader_idle)
        gl_futex_wake_all(&marking->leader_wakeups);
}

/* ---- Packets ---- */

/* Under the lock. */
static void recycle(struct gl_marking *marking, struct gl_packet *packet)
{
    GL_CHECK_LOCKED(&marking->lock);
    if (marking->spare_count >= RESERVED_PACKETS) {
        gl_own_free(packet, sizeof *packet);
        return;
    }
    packet->next = marking->spare;
    marking->spare = packet;
    marking->spare_count++;
}

/* Under the lock: the newest packet, if it has room for `count` more, or else a new one. */
static struct gl_packet *packet_with_room(struct gl_marking *marking, size_t count)
{
    GL_CHECK_LOCKED(&marking->lock);
    struct gl_packet *packet = marking->full;
    if (packet && packet->count + count <= GL_COUNT(packet->work))
        return packet;
    packet = marking->spare;
    if (packet) {
        marking->spare = packet->next;
        marking->spare_count--;
    } else if (!(packet = gl_own_alloc(sizeof *packet))) {
        return NULL;
    }
    packet->count = 0;
    packet->next = marking->full;
    marking->full = packet;
    return packet;
}

static void give_oldest(struct gl_marking *marking, struct gl_marker *marker, size_t count)
{
    gl_lock(&marking->lock, GL_RANK_MARKING);
    struct gl_packet *packet = packet_with_room(marking, count);
    if (packet) {
        memcpy(packet->work + packet->count, marker->stack, count * sizeof *packet->work);
        packet->count += count;
    } else {
        marking->overflowed = true;
    }
    gl_unlock(&marking->lock);
    marker->count -= count;
    memmove(marker->stack, marker->stack + count, marker->count * sizeof *marker->stack);
    if (marking->welcome)
        wake_helpers(marking);
    wake_leader(marking);
}

void gl_marking_share(struct gl_marking *marking, struct gl_marker *marker)
{
    give_oldest(marking, marker, (marker->count + 1) / 2);
}

static void give_all(struct gl_marking *marking, struct gl_marker *marker)
{
    for (gl_marker_settle(marker); marker->count;)
        give_oldest(marking, marker, gl_min(marker->count, GL_MARKER_STACK / 2));
}

/* Under the lock, for a marker without work. */
static bool take_packet(struct gl_marking *marking, struct gl_marker *marker)
{
    GL_CHECK_LOCKED(&marking->lock);
    struct gl_packet *packet = marking->full;
    if (!packet)
        return false;
    marking->full = packet->next;
    memcpy(marker->stack, packet->work, packet->count * sizeof *packet->work);
    marker->count = packet->count;
    recycle(marking, packet);
    return true;
}

static bool is_work_wanted(const struct gl_marking *marking)
{
    return !gl_load_relaxed(&marking->full) &&
           (gl_load_relaxed(&marking->busy) < gl_load_relaxed(&marking->welcome) ||
            gl_load_relaxed(&marking->leader_idle) ||
            (gl_load_relaxed(&marking->assisted) && gl_load_relaxed(&marking->assistants_welcome)));
}

static bool step(struct gl_marking *marking, struct gl_marker *marker)
{
    bool more = gl_marker_step(marker, STEP_BYTES);
    marking->marked_bytes += marker->marked_bytes;
    marking->scanned_bytes += marker->scanned_bytes;
    marking->dirty_pages += marker->dirty_pages;
    marker->marked_bytes = marker->scanned_bytes = marker->dirty_pages = 0;
    if (more && is_work_wanted(marking)) {
        gl_marker_settle(marker);
        if (marker->count > 1)
            gl_marking_share(marking, marker);
    }
    return more;
}

static struct gl_marker *create_marker(struct gl_marking *marking, unsigned number)
{
    struct gl_marker *marker = gl_own_alloc(sizeof *marker);
    if (marker) {
        marker->marking = marking;
        marker->heap = marking->heap;
        marker->number = number;
    }
    return marker;
}

/* ---- Helpers ---- */

static void help(void *argument)
{
    struct gl_marker *marker = argument;
    struct gl_marking *marking = marker->marking;
    for (uint32_t wakeups; wakeups = marking->wakeups, !marking->ending;) {
        gl_lock(&marking->lock, GL_RANK_MARKING);
        bool working = marking->busy < marking->welcome && take_packet(marking, marker);
        marking->busy += working;
        gl_unlock(&marking->lock);
        if (!working) {
            gl_spin_then_wait(&marking->wakeups, wakeups, GL_FOREVER);
            continue;
        }
        gl_guard_open();
        while (step(marking, marker) && gl_load_relaxed(&marking->welcome))
            continue;
        give_all(marking, marker);
        marking->busy--;
        wake_leader(marking);
        gl_guard_close();
    }
}

/* ---- Assistants ---- */

static void refer_locked(struct gl_marking *marking, struct referral referral)
{
    GL_CHECK_LOCKED(&marking->lock);
    struct referral *added = gl_vector_push(&marking->referred, sizeof referral);
    if (added)
        *added = referral;
    else
        marking->overflowed = true;
    marking->any_referred = true;
}

static void refer(struct gl_marking *marking, struct referral referral)
{
    gl_lock(&marking->lock, GL_RANK_MARKING);
    refer_locked(marking, referral);
    gl_unlock(&marking->lock);
}

static void refer_unlisted(void *marking, struct gl_range range)
{
    refer(marking, (struct referral){range, REFERRED_SPARSE});
}

/* With a word more on each side, for a pointer that lies across the border. */
static void refer_unread(void *context, struct gl_range part)
{
    struct gl_marking *marking = context;
    struct gl_range reach = {part.start - 8, part.end + 8};
    reach = gl_range_clip(reach, gl_chunks_range(&marking->heap->chunks));
    refer(marking, (struct referral){reach, REFERRED_UNREAD});
}

/* Under the lock. Reading a root could wait for this very thread, if it serves faults or files. */
static void take_heap_work(struct gl_marking *marking, struct gl_marker *marker)
{
    GL_CHECK_LOCKED(&marking->lock);
    struct gl_packet *packet = marking->full;
    if (!packet)
        return;
    size_t count = gl_min(packet->count, ASSISTANTS_SHARE);
    packet->count -= count;
    for (const struct gl_range *work = packet->work + packet->count; count; count--, work++) {
        if (gl_range_has(gl_chunks_range(&marking->heap->chunks), work->start))
            marker->stack[marker->count++] = *work;
        else
            refer_locked(marking, (struct referral){*work, REFERRED_ROOT});
    }
    if (!packet->count) {
        marking->full = packet->next;
        recycle(marking, packet);
    }
}

static bool assist_once(struct gl_marking *marking, struct gl_marker *marker, uint64_t deadline_ns)
{
    gl_lock(&marking->lock, GL_RANK_MARKING);
    if (marking->assistants_welcome && !marking->heap->any_replaced)
        take_heap_work(marking, marker);
    bool working = marker->count != 0;
    marking->assisting += working;
    gl_unlock(&marking->lock);
    if (!working)
        return false;
    while (step(marking, marker) && gl_load_relaxed(&marking->assistants_welcome) &&
           gl_now_ns() < deadline_ns)
        continue;
    give_all(marking, marker);
    marking->assisting--;
    wake_leader(marking);
    return true;
}

bool gl_marking_assist(struct gl_marking *marking, unsigned number, uint64_t deadline_ns)
{
    if (!marking->assistants[number])
        marking->assistants[number] = create_marker(marking, GL_MARKERS_MAX + number);
    struct gl_marker *marker = marking->assistants[number];
    struct gl_pages_referral referral = {refer_unlisted, refer_unread, marking};
    gl_pages_refer(&referral);
    bool worked = marker && assist_once(marking, marker, deadline_ns);
    while (worked && gl_now_ns() < deadline_ns && assist_once(marking, marker, deadline_ns))
        continue;
    gl_pages_refer(NULL);
    return worked;
}

void gl_marking_welcome_assistants(struct gl_marking *marking, unsigned count)
{
    /* Reading such pages could wait for the assistant itself, if it serves faults or files. */
    marking->assistants_welcome =
        marking->heap->any_replaced ? 0 : (unsigned)gl_min(count, GL_ASSISTANTS_MAX);
}

unsigned gl_marking_ask_for_work(struct gl_marking *marking)
{
    unsigned welcome = marking->assistants_welcome;
    if (!gl_load_relaxed(&marking->assisted))
        marking->assisted = true;
    if (welcome && marking->full)
        return welcome;
    marking->hungry = true;
    return 0;
}

bool gl_marking_has_answer(struct gl_marking *marking)
{
    return gl_load_relaxed(&marking->hungry) && marking->assistants_welcome && marking->full &&
           atomic_exchange(&marking->hungry, false);
}

/* ---- The leader ---- */

static void take_referrals(struct gl_marking *marking)
{
    gl_lock(&marking->lock, GL_RANK_MARKING);
    struct gl_vector referred = marking->referred;
    marking->referred = (struct gl_vector){0};
    marking->any_referred = false;
    gl_unlock(&marking->lock);
    const struct referral *all = referred.items;
    struct gl_marker *leader = marking->leader;
    for (size_t i = 0; i < referred.count; i++) {
        if (all[i].kind == REFERRED_ROOT)
            gl_marker_root(leader, all[i].range);
        else if (all[i].kind == REFERRED_SPARSE)
            gl_pages_each(all[i].range, GL_PAGES_ANONYMOUS, gl_marker_root, leader);
        else if (!gl_words_carefully(leader->number, all[i].range, gl_marker_word, leader))
            marking->unreadable = true;
    }
    gl_vector_free(&referred, sizeof *all);
}

/* Returns false if there is none, and nobody has any. */
static bool find_work(struct gl_marking *marking)
{
    uint32_t wakeups = marking->leader_wakeups;
    gl_lock(&marking->lock, GL_RANK_MARKING);
    /* The others give back what they have left before they stop counting. */
    bool alone = !marking->busy && !marking->assisting;
    bool found = take_packet(marking, marking->leader) || marking->any_referred;
    gl_unlock(&marking->lock);
    marking->leader_idle = !alone && !found;
    if (marking->leader_idle)
        gl_spin_then_wait(&marking->leader_wakeups, wakeups, 100 * GL_US);
    return found || !alone;
}

static void recall_the_others(struct gl_marking *marking)
{
    gl_lock(&marking->lock, GL_RANK_MARKING);
    marking->welcome = marking->assistants_welcome = 0;
    gl_unlock(&marking->lock);
    marking->leader_idle = true;
    for (uint32_t wakeups; wakeups = marking->leader_wakeups, marking->busy || marking->assisting;)
        gl_spin_then_wait(&marking->leader_wakeups, wakeups, GL_FOREVER);
    marking->leader_idle = false;
}

bool gl_marking_drain(struct gl_marking *marking, unsigned markers, bool (*go_on)(void *),
                      void *context)
{
    bool done = false;
    for (unsigned steps = 0; !done; steps++) {
        if (steps == STEPS_ALONE && markers > 1 && marking->helper_count) {
            marking->welcome = (unsigned)gl_min(markers - 1, marking->helper_count);
            wake_helpers(marking);
        }
        if (gl_load_relaxed(&marking->any_referred))
            take_referrals(marking);
        done = !step(marking, marking->leader) && !find_work(marking);
        if (!done && !go_on(context))
            break;
    }
    recall_the_others(marking);
    return done;
}

/* ---- Between markings ---- */

bool gl_marking_init(struct gl_marking *marking, struct gl_heap *heap)
{
    marking->heap = heap;
    marking->leader = create_marker(marking, 0);
    gl_lock(&marking->lock, GL_RANK_MARKING);
    for (struct gl_packet *packet;
         marking->spare_count < RESERVED_PACKETS && (packet = gl_own_alloc(sizeof *packet));)
        recycle(marking, packet);
    gl_unlock(&marking->lock);
    return marking->leader != NULL;
}

void gl_marking_start_helpers(struct gl_marking *marking, unsigned markers)
{
    marking->ending = false;
    for (unsigned i = marking->helper_count; i + 1 < markers; marking->helper_count = ++i) {
        if (!marking->helpers[i].marker)
            marking->helpers[i].marker = create_marker(marking, i + 1);
        if (!marking->helpers[i].marker)
            return;
        marking->helpers[i].service =
            gl_service_start("gleaner-mark", help, marking->helpers[i].marker);
        if (!marking->helpers[i].service)
            return;
    }
}

void gl_marking_end_helpers(struct gl_marking *marking)
{
    marking->ending = true;
    wake_helpers(marking);
    while (marking->helper_count)
        gl_service_join(marking->helpers[--marking->helper_count].service);
}

void gl_marking_forget_helpers(struct gl_marking *marking)
{
    marking->helper_count = 0;
    marking->lock = (struct gl_lock){0};
}

static void whiten_young(const struct gl_heap *heap, struct gl_span *span, size_t bytes)
{
    const uint8_t old = GL_SLOT_ALLOCATED | GL_EPOCH_OLD;
    _Atomic uint8_t *marks = gl_heap_marks(heap, span);
    for (size_t at = 0; at < bytes; at += 8) {
        uint64_t word = gl_bytes_load(&marks[at]);
        uint64_t young = ~gl_bytes_equal(gl_bytes_load(&span->states[at]) & gl_bytes_of(old), old);
        uint64_t lost = gl_bytes_equal(word, GL_MARKED) & young;
        if (lost) /* only verification tells forgotten from unmarked */
            gl_bytes_store(&marks[at], (word & ~(lost * 0xff)) | lost * GL_FORGOTTEN);
    }
}

void gl_marking_reset(struct gl_marking *marking, bool keep_old)
{
    struct gl_marker *leader = marking->leader;
    gl_lock(&marking->lock, GL_RANK_MARKING);
    while (take_packet(marking, leader))
        continue;
    marking->referred.count = 0;
    gl_unlock(&marking->lock);
    marking->assisted = marking->hungry = false;
    leader->count = leader->batches[leader->turn].count = leader->marked_bytes = 0;
    marking->marked_bytes = marking->scanned_bytes = marking->dirty_pages = 0;
    marking->unreadable = marking->overflowed = false;

    struct gl_heap *heap = marking->heap;
    struct gl_range rest = GL_EVERYWHERE;
    for (struct gl_span *span; (span = gl_heap_next_span(heap, &rest));) {
        size_t bytes = heap->classes[span->class].table_bytes;
        if (keep_old)
            whiten_young(heap, span, bytes);
        else
            memset((void *)gl_heap_marks(heap, span), GL_UNMARKED, bytes);
    }
}
