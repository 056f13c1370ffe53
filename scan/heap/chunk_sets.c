/* chunk_sets.c - the sets of chunks that parking keeps, a word at a time. */
#include "scan/heap/chunks.h"

#define GROUP_BYTES (64 * GL_CHUNK)

static _Atomic uint64_t *word_of(const struct gl_chunks *chunks, enum gl_chunk_set set,
                                 uintptr_t address)
{
    struct gl_chunk_group *groups = (struct gl_chunk_group *)chunks->groups.base;
    return &groups[(address - chunks->space.base) / GROUP_BYTES].sets[set];
}

/* The bits of the chunks from `address` to the end of its group. */
static uint64_t bits_from(uintptr_t address)
{
    return UINT64_MAX << address % GROUP_BYTES / GL_CHUNK;
}

void gl_chunks_include(struct gl_chunks *chunks, enum gl_chunk_set set, struct gl_range range,
                       bool members)
{
    for (uintptr_t at = range.start, end; at < range.end; at = end) {
        end = gl_align_up(at + 1, GROUP_BYTES);
        uint64_t bits = bits_from(at) & (end <= range.end ? UINT64_MAX : ~bits_from(range.end));
        if (members)
            *word_of(chunks, set, at) |= bits;
        else
            *word_of(chunks, set, at) &= ~bits;
    }
}

uintptr_t gl_chunks_seek(const struct gl_chunks *chunks, enum gl_chunk_set set,
                         struct gl_range within, bool member)
{
    for (uintptr_t at = within.start; at < within.end; at = gl_align_up(at + 1, GROUP_BYTES)) {
        uint64_t word = gl_load_relaxed(word_of(chunks, set, at));
        uint64_t found = (member ? word : ~word) & bits_from(at);
        if (!found)
            continue;
        uintptr_t chunk = gl_align_down(at, GROUP_BYTES) + (size_t)__builtin_ctzl(found) * GL_CHUNK;
        return gl_min(gl_max(chunk, at), within.end);
    }
    return within.end;
}

struct gl_range gl_chunks_first_run(const struct gl_chunks *chunks, enum gl_chunk_set set,
                                    struct gl_range within, bool members)
{
    within = gl_range_clip(within, gl_chunks_range(chunks));
    within.start = gl_chunks_seek(chunks, set, within, members);
    within.end = gl_chunks_seek(chunks, set, within, !members);
    return within;
}

bool gl_chunks_any(const struct gl_chunks *chunks, enum gl_chunk_set set, struct gl_range range)
{
    range = gl_range_clip(range, gl_chunks_range(chunks));
    return gl_chunks_seek(chunks, set, range, true) < range.end;
}

bool gl_chunks_all(const struct gl_chunks *chunks, enum gl_chunk_set set, struct gl_range range)
{
    struct gl_range run = gl_chunks_first_run(chunks, set, range, true);
    return run.start == range.start && run.end == range.end;
}

struct gl_range gl_chunks_first_in_memory(const struct gl_chunks *chunks, struct gl_range within)
{
    for (;;) {
        struct gl_range run = gl_chunks_first_run(chunks, GL_CHUNKS_EVICTED, within, false);
        struct gl_range part = gl_area_first_part(&chunks->space, run);
        if (part.start < part.end || run.start >= run.end)
            return part;
        within.start = run.end;
    }
}
