/* profile.h - what each stack has allocated, and how much of that died young.
 *
 * Ownership  A thread counts in a small table of its own, and adds an entry to the shared totals
 *            when it needs the place.
 * Locking    None: the totals are atomic.
 * Fork       The child counts from zero. */
#ifndef GL_PROFILE_H
#define GL_PROFILE_H

#include "scan/report/groups.h"
#include "scan/report/writer.h"

#define GL_YOUNG_BYTES (4 * GL_MIB)
enum { GL_TICK_SHIFT = 16, GL_TALLIES = 256 };

struct gl_tally_entry {
    struct gl_amount allocated, young;
    uint32_t stack;
};

/* One thread's. A zeroed one is valid. */
struct gl_tallies {
    size_t unclocked_bytes;
    struct gl_tally_entry entries[GL_TALLIES];
};

/* Bytes allocated by all threads, in ticks. */
extern _Atomic uint64_t gl_profile_clock;

/* With stops deferred, as are the next three. Empties the entry. */
void gl_profile_pass_on(struct gl_tally_entry *entry);

GL_INLINE struct gl_tally_entry *gl_tally_for(struct gl_tallies *tallies, uint32_t stack)
{
    struct gl_tally_entry *entry = &tallies->entries[stack % GL_TALLIES];
    if (GL_UNLIKELY(entry->stack != stack)) {
        gl_profile_pass_on(entry);
        entry->stack = stack;
    }
    return entry;
}

GL_INLINE struct gl_amount gl_sample_weight(struct gl_sample sample, size_t request)
{
    return (struct gl_amount){request << sample.rarity, UINT64_C(1) << sample.rarity};
}

GL_INLINE void gl_profile_birth(struct gl_tallies *tallies, struct gl_sample *sample,
                                size_t request)
{
    struct gl_amount weight = gl_sample_weight(*sample, request);
    gl_amount_add(&gl_tally_for(tallies, sample->stack)->allocated, weight);
    tallies->unclocked_bytes += weight.bytes;
    if (GL_UNLIKELY(tallies->unclocked_bytes >> GL_TICK_SHIFT)) {
        gl_profile_clock += tallies->unclocked_bytes >> GL_TICK_SHIFT;
        tallies->unclocked_bytes &= ((size_t)1 << GL_TICK_SHIFT) - 1;
    }
    sample->counted = true;
    sample->birth = gl_load_relaxed(&gl_profile_clock) & ((1U << GL_BIRTH_BITS) - 1);
}

GL_INLINE bool gl_profile_is_young(struct gl_sample sample)
{
    uint64_t age =
        (gl_load_relaxed(&gl_profile_clock) - sample.birth) & ((1U << GL_BIRTH_BITS) - 1);
    return sample.counted && age < GL_YOUNG_BYTES >> GL_TICK_SHIFT;
}

/* Writes the totals, and the record and the stack of each site. Fails without memory. */
bool gl_profile_write(struct gl_writer *writer);

void gl_profile_after_fork(void);

#endif
