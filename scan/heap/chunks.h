/* chunks.h - the heap's address range, handed out in runs of 64 KiB chunks.
 *
 * Locking  `lock` ranks after the shards' locks. Lookups take no lock. */
#ifndef GL_CHUNKS_H
#define GL_CHUNKS_H

#include "scan/heap/huge.h"
#include "scan/heap/span.h"
#include "scan/os/area.h"

/* Sets of chunks that parking keeps. */
enum gl_chunk_set {
    GL_CHUNKS_EVICTED, /* mapped from the store */
    GL_CHUNKS_DORMANT, /* evicted, and of no concern to cycles: gl_heap_next_span skips them */
    GL_CHUNKS_STORED,  /* their place in the store's current file is used up */
    GL_CHUNK_SETS,
};

/* One bit for each of 64 chunks. */
struct gl_chunk_group {
    uint64_t free;
    uint64_t resident;    /* free, and may occupy memory */
    uint64_t unmapped;    /* free, and its addresses were given back */
    uint64_t needs_zero;  /* free, and may hold old contents */
    uint64_t idle;        /* resident and free since the last gl_chunks_age */
    uint64_t unwanted;    /* resident and free, and due for gl_chunks_shed */
    uint64_t reclaimed;   /* free, and last held a block that the collector took */
    uint64_t blacklisted; /* by the last full marking */
    _Atomic uint64_t blacklisted_next;
    _Atomic uint64_t sets[GL_CHUNK_SETS];
};

struct gl_chunks {
    struct gl_area space;
    struct gl_area table;  /* a gl_chunk_entry for each chunk */
    struct gl_area groups; /* a gl_chunk_group for every 64 */
    _Atomic size_t extent; /* the bytes of `space` that the tables cover; published last */

    _Alignas(64) struct gl_lock lock;
    size_t first_free_group, first_resident_group, first_unwanted_group; /* lower bounds */
    _Atomic size_t taken_count, resident_free_count; /* the first leaves out the evicted */
    _Atomic size_t peak_count; /* taken, since free memory was last aged or released */
    _Atomic size_t unwanted_count;
    _Atomic size_t displaced_count; /* released lately to make room for others */
    struct gl_huge huge;
    bool has_unmapped; /* ever */
};

struct gl_chunk_run {
    uintptr_t start; /* 0 when memory ran out */
    bool zeroed;
};

/* A sparse span may stay nearly empty, so it is worth no huge page. */
enum gl_run_use { GL_RUN_SLOTS, GL_RUN_SPARSE, GL_RUN_BLOCK };

void gl_chunks_init(struct gl_chunks *chunks);
struct gl_chunk_run gl_chunks_take(struct gl_chunks *chunks, size_t count, size_t alignment,
                                   enum gl_run_use use);

/* Takes exactly the chunks at `start`, if they are free. */
struct gl_chunk_run gl_chunks_take_at(struct gl_chunks *chunks, uintptr_t start, size_t count);
void gl_chunks_give(struct gl_chunks *chunks, struct gl_range range, bool reclaimed);

/* Giving a long run, and taking one for a block, can leave free memory that is to go back to the
 * kernel at once. That takes long, so it is left to this function, which does one short piece and
 * returns the bytes released. A caller can let the world stop between the pieces. */
size_t gl_chunks_shed(struct gl_chunks *chunks);
size_t gl_chunks_shed_all(struct gl_chunks *chunks);

/* Leaves all free memory but `keep_bytes` to be shed. */
void gl_chunks_disown(struct gl_chunks *chunks, size_t keep_bytes);

/* Returns free memory to the kernel: all but `keep_bytes`, or what stayed free since the previous
 * call of gl_chunks_age. Both return the bytes released. */
size_t gl_chunks_release(struct gl_chunks *chunks, size_t keep_bytes);
size_t gl_chunks_age(struct gl_chunks *chunks);

/* Under the lock, between cycles: gives back the addresses of free runs, but for short ones, which
 * would each cost a mapping. They are mapped again when taken. Returns their bytes. */
size_t gl_chunks_unmap(struct gl_chunks *chunks);

/* During a cycle: the lowest stretch of `within` that is the heap's. Addresses that were given back
 * are not, since the program may have mapped them. */
struct gl_range gl_chunks_first_part(const struct gl_chunks *chunks, struct gl_range within);

/* How many free chunks may stay resident while the heap grows into new pages. */
size_t gl_chunks_spare(const struct gl_chunks *chunks);

/* Returns false if the kernel refuses, as for locked pages. */
bool gl_drop_pages(struct gl_range pages);

/* Zeroes whole pages, without touching them if the kernel allows. */
void gl_zero_pages(struct gl_range pages);

/* Undoes what a span's flags say the program did to these pages. Their contents may be lost. */
bool gl_chunks_restore(const struct gl_chunks *chunks, struct gl_range pages, uint8_t span_flags);

/* For an address in no span. */
bool gl_chunks_was_reclaimed(struct gl_chunks *chunks, uintptr_t address);

/* The blacklist: chunks in no span that the last full marking saw some word point to. A large block
 * there would be kept by that word, so they are placed elsewhere. */
void gl_chunks_blacklist(const struct gl_chunks *chunks, uintptr_t address);
void gl_chunks_renew_blacklist(struct gl_chunks *chunks);

/* Membership of the sets, for whole chunks. These take no lock. */
void gl_chunks_include(struct gl_chunks *chunks, enum gl_chunk_set set, struct gl_range range,
                       bool members);
bool gl_chunks_any(const struct gl_chunks *chunks, enum gl_chunk_set set, struct gl_range range);
bool gl_chunks_all(const struct gl_chunks *chunks, enum gl_chunk_set set, struct gl_range range);

/* The first address of a member, or of another chunk, in a part of the heap; else within.end. */
uintptr_t gl_chunks_seek(const struct gl_chunks *chunks, enum gl_chunk_set set,
                         struct gl_range within, bool member);

/* The first run of members, or of other chunks, in `within`; empty if there is none. */
struct gl_range gl_chunks_first_run(const struct gl_chunks *chunks, enum gl_chunk_set set,
                                    struct gl_range within, bool members);

/* The lowest stretch of `within` that the heap has mapped and not evicted. */
struct gl_range gl_chunks_first_in_memory(const struct gl_chunks *chunks, struct gl_range within);

/* For taken chunks that were just mapped from the store, or from memory again. */
void gl_chunks_note_eviction(struct gl_chunks *chunks, struct gl_range range, bool evicted);

GL_INLINE _Atomic gl_chunk_entry *gl_chunks_table(const struct gl_chunks *chunks)
{
    return (_Atomic gl_chunk_entry *)chunks->table.base;
}

/* Any bit pattern is valid input. Returns 0 where there is no span. */
GL_INLINE gl_chunk_entry gl_chunks_entry(const struct gl_chunks *chunks, uintptr_t address)
{
    uintptr_t offset = address - chunks->space.base; /* wraps below the base */
    if (GL_UNLIKELY(offset >= atomic_load_explicit(&chunks->extent, memory_order_acquire)))
        return 0;
    /* Acquire: span.publish. */
    return atomic_load_explicit(&gl_chunks_table(chunks)[offset >> GL_CHUNK_SHIFT],
                                memory_order_acquire);
}

GL_INLINE struct gl_range gl_chunks_range(const struct gl_chunks *chunks)
{
    return (struct gl_range){chunks->space.base, chunks->space.base + chunks->extent};
}

#endif
