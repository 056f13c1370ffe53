#include "scan/park/lanes.h"

#include "scan/os/hash.h"
#include "scan/roots/maps.h"

/* A class is judged each time that this much of it has been condemned. */
#define WINDOW_BYTES (2 * GL_MIB)
enum { STACK_WORDS = 64, MOST_CODE_RANGES = 512 };
enum { QUIET_CYCLES = 8, LONGEST_REST = 1024 };

/* How many return addresses make a site, at each attempt. Too few miss the caller of a wrapper, and
 * too many put every site into every lane. */
static const uint8_t depths[] = {3, 5, 2, 8};

struct trial {
    size_t condemned_bytes, pinned_bytes; /* in this window */
    unsigned quiet_cycles;
    unsigned failures;        /* of attempts in a row */
    unsigned rest, last_rest; /* in windows */
    _Atomic unsigned attempt;
};

static struct {
    bool always;
    struct trial trials[GL_CLASS_LARGE];
    _Atomic size_t code_count;
    struct {
        _Atomic uintptr_t start, end;
    } code[MOST_CODE_RANGES]; /* ascending */
} lanes;

static bool is_code(uintptr_t word, size_t count)
{
    if (word < gl_load_relaxed(&lanes.code[0].start) ||
        word >= gl_load_relaxed(&lanes.code[count - 1].end) || gl_is_heap_tag(word >> GL_TAG_SHIFT))
        return false;
    size_t low = 0;
    while (count > 1) {
        size_t half = count / 2;
        low += word >= gl_load_relaxed(&lanes.code[low + half].start) ? half : 0;
        count -= half;
    }
    return word < gl_load_relaxed(&lanes.code[low].end);
}

__attribute__((no_sanitize("address"))) unsigned gl_lane_of(unsigned class, uintptr_t frame,
                                                            uintptr_t stack_end)
{
    unsigned attempt = gl_load_relaxed(&lanes.trials[class].attempt);
    unsigned missing = depths[attempt % GL_COUNT(depths)];
    size_t count = gl_load_relaxed(&lanes.code_count);
    uintptr_t end = gl_min(frame + 8 * STACK_WORDS, gl_max(stack_end, gl_align_up(frame, GL_PAGE)));
    uint64_t hash = attempt;
    for (uintptr_t at = frame; count && missing && at < end; at += 8) {
        uintptr_t word = *(const uintptr_t *)at;
        if (is_code(word, count)) {
            hash = gl_hash_mix((hash ^ hash >> 29) + word);
            missing--;
        }
    }
    return 1 + (unsigned)((hash >> 32) * (GL_LANES - 1) >> 32);
}

void gl_lanes_segregate_all(struct gl_heap *heap)
{
    lanes.always = true;
    for (unsigned class = 1; class < GL_CLASS_LARGE; class ++)
        heap->segregated[class] = true;
}

void gl_lanes_learn_code(const struct gl_vector *mappings, struct gl_range own_image)
{
    const struct gl_mapping *all = mappings->items;
    size_t count = 0;
    for (size_t i = 0; i < mappings->count && count < MOST_CODE_RANGES; i++) {
        if (!all[i].executable || all[i].backing != GL_BACKING_FILE ||
            gl_range_overlaps(all[i].range, own_image))
            continue;
        gl_store_relaxed(&lanes.code[count].start, all[i].range.start);
        gl_store_relaxed(&lanes.code[count++].end, all[i].range.end);
    }
    lanes.code_count = count;
}

void gl_lanes_count(const struct gl_heap *heap, const struct gl_span *span, size_t bytes,
                    bool pinned)
{
    /* Spans from before the last change say nothing about it. */
    if (span->class == GL_CLASS_LARGE || (span->lane != 0) != heap->segregated[span->class])
        return;
    struct trial *trial = &lanes.trials[span->class];
    trial->condemned_bytes += bytes;
    trial->pinned_bytes += pinned ? bytes : 0;
    trial->quiet_cycles = 0;
}

/* Returns whether the class is to be segregated from now on. */
static bool judge(struct trial *trial, bool segregated)
{
    if (++trial->quiet_cycles > QUIET_CYCLES)
        return false;
    if (trial->condemned_bytes < WINDOW_BYTES)
        return segregated;
    /* Each lane has a span that is being filled, so some pinning is left at best. */
    bool pinned = trial->pinned_bytes > trial->condemned_bytes / (segregated ? 2 : 4);
    trial->condemned_bytes = trial->pinned_bytes = 0;
    if (!pinned) {
        trial->failures = 0;
        return segregated;
    }
    if (!segregated)
        return !trial->rest || !--trial->rest;
    trial->attempt++;
    if (++trial->failures < GL_COUNT(depths))
        return true;
    trial->failures = 0;
    trial->rest = trial->last_rest = (unsigned)gl_min(4 * trial->last_rest + 4, LONGEST_REST);
    return false;
}

void gl_lanes_review(struct gl_heap *heap)
{
    for (unsigned class = 1; class < GL_CLASS_LARGE && !lanes.always; class ++)
        gl_store_relaxed(&heap->segregated[class],
                         judge(&lanes.trials[class], heap->segregated[class]));
}
