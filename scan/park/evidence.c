#include "scan/park/evidence.h"

#include "scan/heap/parked.h"
#include "scan/os/log.h"
#include "scan/os/pages.h"
#include "scan/os/program_flags.h"
#include "scan/park/random_eviction.h"

/* A span is spared for this many seconds, and four times as long each further time. */
enum { FIRST_SPARED_SECONDS = 30, MOST_LENGTHENINGS = 6, MOST_MESSAGES = 5 };

static struct {
    _Atomic uint64_t count;
    _Atomic size_t bytes;
    _Atomic bool any; /* ever, in this heap */
    bool logs;
    gl_use_observer *observer;
} evidence;

void gl_evidence_init(gl_use_observer *observer, bool logs)
{
    evidence.observer = observer;
    evidence.logs = logs;
}

uint64_t gl_evidence_count(void)
{
    return evidence.count;
}

void gl_evidence_after_fork(void)
{
    evidence.count = 0;
}

size_t gl_evidence_take_bytes(void)
{
    return atomic_exchange(&evidence.bytes, 0);
}

static uint32_t now_s(void)
{
    return (uint32_t)(gl_now_ns() / GL_SECOND);
}

void gl_evidence_spare_span(struct gl_span *span)
{
    if (span->spared_until) /* a lost update only changes how long */
        return;
    span->spared_until = now_s() + (FIRST_SPARED_SECONDS << 2 * span->times_spared);
    span->times_spared = (uint8_t)gl_min(span->times_spared + 1U, MOST_LENGTHENINGS);
}

static bool resurrect(struct gl_slot slot)
{
    struct gl_span *span = slot.span;
    uint8_t state = gl_slot_state(slot);
    do {
        if (!gl_state_is_condemned(state))
            return false;
    } while (
        !atomic_compare_exchange_weak(&span->states[slot.index], &state,
                                      (uint8_t)((state ^ GL_SLOT_CONDEMNED) | GL_SLOT_SUSPECT)));
    gl_evidence_spare_span(span);
    evidence.any = true;
    evidence.bytes += span->slot_size;
    return true;
}

bool gl_evidence_resurrect(struct gl_slot slot, bool unlocked)
{
    if (!resurrect(slot))
        return false;
    evidence.count++;
    if (unlocked && evidence.observer)
        evidence.observer(slot, true);
    return true;
}

void gl_evidence_tell(uintptr_t block, size_t usable_bytes, const char *deed)
{
    if (evidence.logs && evidence.count <= MOST_MESSAGES)
        gl_log("false verdict: the block at %p (up to %zu bytes) looked unreachable, and the "
               "program later %s it",
               (void *)block, usable_bytes, deed);
}

void gl_evidence_resurrect_pages(void *heap, struct gl_range touched)
{
    for (uintptr_t page = touched.start; page < touched.end; page += GL_PAGE) {
        struct gl_slot first;
        size_t count = gl_parked_unpark_page(heap, page, &first);
        if (!count)
            continue;
        for (struct gl_slot slot = first; slot.index < first.index + count; slot.index++)
            if (resurrect(slot) && evidence.observer)
                evidence.observer(slot, count == 1 || slot.span->lane);
        evidence.count++;
        gl_evidence_tell(gl_slot_range(first).start, gl_slot_usable_size(first),
                         count == 1 ? "used" : "used the page of");
    }
}

void gl_evidence_find(struct gl_heap *heap, struct gl_range pages)
{
    if (!gl_all_locked) /* that has made every page present */
        gl_pages_each_known_present(pages, gl_evidence_resurrect_pages, heap);
}

void gl_evidence_each_resurrected(const struct gl_heap *heap, gl_word_visitor *visit, void *context)
{
    struct gl_range rest = GL_EVERYWHERE;
    for (struct gl_span *span; evidence.any && (span = gl_heap_next_span(heap, &rest));) {
        for (size_t at = 0; span->spared_until && at < gl_heap_slot_count(heap, span); at += 8) {
            GL_FOR_MEMBERS(gl_states_in_use(gl_bytes_load(&span->states[at])))
            {
                visit(context, 0, gl_slot_range((struct gl_slot){span, at + byte}).start);
            }
        }
    }
}

bool gl_evidence_is_spared(const struct gl_heap *heap, struct gl_span *span)
{
    uint32_t until = gl_load_relaxed(&span->spared_until);
    if (!until || (now_s() < until && !GL_RASH))
        return until != 0;
    span->spared_until = 0; /* first, so that a block that is resurrected meanwhile renews it */
    for (size_t at = 0; at < gl_heap_slot_count(heap, span); at += 8) {
        uint64_t states;
        do
            states = gl_bytes_load(&span->states[at]);
        while (!gl_bytes_replace(&span->states[at], states,
                                 states - gl_states_in_use(states) * GL_SLOT_SUSPECT));
    }
    return true; /* this verdict still took them for roots */
}
