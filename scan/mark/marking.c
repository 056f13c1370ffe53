#include "scan/mark/marking.h"

#include "scan/os/guard.h"
#include "scan/os/own.h"
#include "scan/os/service.h"

#define STEP_BYTES (32 * GL_KIB)
/* Waking a helper costs about as much as this many steps. */
enum { STEPS_ALONE = 4, RESERVED_PACKETS = 8 };

struct gl_packet {
    struct gl_packet *next;
    size_t count;
    struct gl_range work[GL_MARKER_STACK / 2];
};

static void wake_markers(struct gl_marking *marking)
{
    marking->wakeups++;
    if (marking->helper_count)
        gl_futex_wake_all(&marking->wakeups);
}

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

void gl_marking_share(struct gl_marking *marking, struct gl_marker *marker)
{
    size_t count = (marker->count + 1) / 2;
    gl_lock(&marking->lock, GL_RANK_MARKING);
    struct gl_packet *packet = marking->spare;
    if (packet) {
        marking->spare = packet->next;
        marking->spare_count--;
    } else {
        packet = gl_own_alloc(sizeof *packet);
    }
    if (packet) {
        memcpy(packet->work, marker->stack, count * sizeof *packet->work);
        packet->count = count;
        packet->next = marking->full;
        marking->full = packet;
    } else {
        marking->overflowed = true;
    }
    gl_unlock(&marking->lock);
    marker->count -= count;
    memmove(marker->stack, marker->stack + count, marker->count * sizeof *marker->stack);
    if (marking->welcome)
        wake_markers(marking);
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

static bool step(struct gl_marking *marking, struct gl_marker *marker, bool generous)
{
    bool more = gl_marker_step(marker, STEP_BYTES);
    marking->marked_bytes += marker->marked_bytes;
    marking->scanned_bytes += marker->scanned_bytes;
    marking->dirty_pages += marker->dirty_pages;
    marker->marked_bytes = marker->scanned_bytes = marker->dirty_pages = 0;
    if (generous && more && !gl_load_relaxed(&marking->full) &&
        (gl_load_relaxed(&marking->busy) < gl_load_relaxed(&marking->welcome) ||
         gl_load_relaxed(&marking->leader_idle))) {
        gl_marker_settle(marker);
        if (marker->count > 1)
            gl_marking_share(marking, marker);
    }
    return more;
}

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
        while (step(marking, marker, true) && gl_load_relaxed(&marking->welcome))
            continue;
        for (gl_marker_settle(marker); marker->count;)
            gl_marking_share(marking, marker);
        marking->busy--;
        wake_markers(marking);
        gl_guard_close();
    }
}

static void recall_helpers(struct gl_marking *marking)
{
    gl_lock(&marking->lock, GL_RANK_MARKING);
    marking->welcome = 0;
    gl_unlock(&marking->lock);
    for (uint32_t wakeups; wakeups = marking->wakeups, marking->busy;)
        gl_spin_then_wait(&marking->wakeups, wakeups, GL_FOREVER);
}

bool gl_marking_drain(struct gl_marking *marking, unsigned markers, bool (*go_on)(void *),
                      void *context)
{
    bool done = false;
    for (unsigned steps = 0; !done; steps++) {
        if (steps == STEPS_ALONE && markers > 1 && marking->helper_count) {
            marking->welcome = (unsigned)gl_min(markers - 1, marking->helper_count);
            wake_markers(marking);
        }
        if (!step(marking, marking->leader, true)) {
            uint32_t wakeups = marking->wakeups;
            gl_lock(&marking->lock, GL_RANK_MARKING);
            /* A helper shares what it has left before it stops being busy. */
            bool alone = !marking->busy, found = take_packet(marking, marking->leader);
            gl_unlock(&marking->lock);
            done = alone && !found;
            marking->leader_idle = !alone && !found;
            if (marking->leader_idle)
                gl_spin_then_wait(&marking->wakeups, wakeups, 100 * GL_US);
        }
        if (!done && !go_on(context))
            break;
    }
    recall_helpers(marking);
    marking->leader_idle = false;
    return done;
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
    wake_markers(marking);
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
    gl_unlock(&marking->lock);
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
