/* Fast bins link chunks, and a thread's cache links blocks, through the block's first word. Since
 * 2.32 that link is mangled with its own address. */
#include "tools/outside/glibc_heap.h"

#include "tools/io/terminal.h"

#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>

enum { MANGLING_SHIFT = 12 };
enum { SIZED_BINS = 64, TLS_OFFSETS_MAX = 256, STATIC_TLS_SEARCHED = 65536, FRAMES_SEARCHED = 512 };

/* A thread's cache is a chunk with a count for each bin, and then the bins. */
static const struct cache_form {
    size_t chunk_size, bins, count_size;
} cache_forms[] = {
    {0x250, 64, 1}, /* from 2.26 */
    {0x290, 64, 2}, /* from 2.30 */
    {0x300, 76, 2}, /* from 2.42, with bins for ranges of sizes */
};

struct list {
    size_t link_offset; /* from what a link names to the block */
    size_t chunk_size;  /* 0 for any */
};

static size_t chunk_size_of(struct glibc *glibc, uintptr_t block)
{
    return target_word(glibc->target, block - 8) & ~(uint64_t)CHUNK_FLAGS;
}

/* The block that `link` names, if it looks allocated and fits the list; else NO_CELL. */
static uint32_t member_at(struct glibc *glibc, struct list list, uintptr_t link)
{
    uint32_t id = cells_block_at(glibc->layout->cells, link + list.link_offset);
    if (id == NO_CELL || list.chunk_size == 0)
        return id;
    return chunk_size_of(glibc, link + list.link_offset) == list.chunk_size ? id : NO_CELL;
}

static uintptr_t next_link(struct glibc *glibc, struct list list, uintptr_t link)
{
    uintptr_t block = link + list.link_offset;
    uintptr_t stored = target_word(glibc->target, block);
    uintptr_t revealed = stored ^ block >> MANGLING_SHIFT;
    if (revealed == 0 || stored == 0)
        return 0;
    return member_at(glibc, list, revealed) != NO_CELL ? revealed : stored;
}

/* A cycle ends at a block that is free already. */
static bool free_list(struct glibc *glibc, struct list list, uintptr_t link)
{
    for (uintptr_t at = 0; link != 0; at = link, link = next_link(glibc, list, link)) {
        uint32_t id = member_at(glibc, list, link);
        if (id == NO_CELL)
            return glibc_flawed(glibc, "a list of free chunks has a wrong link", at ?: link);
        cells_set_free(glibc->layout->cells, id);
    }
    return true;
}

static bool read_fast_bins(struct glibc *glibc, const struct arena_state *arena)
{
    for (size_t i = 0; glibc->top_offset > FAST_BINS * 8 && i < FAST_BINS; i++) {
        uintptr_t bin = arena->address + glibc->top_offset - 8 * (FAST_BINS - i);
        struct list list = {CHUNK_HEADER, SMALLEST_CHUNK + 16 * i};
        if (!free_list(glibc, list, target_word(glibc->target, bin)))
            return false;
    }
    return true;
}

/* ---- Threads' caches ---- */

static struct list list_of_bin(size_t bin)
{
    return (struct list){0, bin < SIZED_BINS ? SMALLEST_CHUNK + 16 * bin : 0};
}

/* malloc may have given it a chunk with a remainder too small to split off. */
static const struct cache_form *form_of_cache(struct glibc *glibc, uintptr_t block)
{
    if (cells_block_at(glibc->layout->cells, block) == NO_CELL)
        return NULL;
    for (size_t i = 0; i < GL_COUNT(cache_forms); i++)
        if (chunk_size_of(glibc, block) - cache_forms[i].chunk_size < SMALLEST_CHUNK)
            return &cache_forms[i];
    return NULL;
}

/* `is_sure` if only a cache could be there. Otherwise it is known by its bins. */
static bool read_cache(struct glibc *glibc, uintptr_t block, bool is_sure)
{
    const struct cache_form *form = form_of_cache(glibc, block);
    if (form == NULL)
        return true;
    uintptr_t bins = block + form->bins * form->count_size;
    size_t fitting = 0;
    size_t wrong = 0;
    for (size_t i = 0; i < form->bins; i++) {
        uintptr_t first = target_word(glibc->target, bins + 8 * i);
        bool fits = member_at(glibc, list_of_bin(i), first) != NO_CELL;
        fitting += fits;
        wrong += !fits && first != 0;
    }
    if (wrong >= fitting + is_sure)
        return true;
    cells_set_free(glibc->layout->cells, cells_block_at(glibc->layout->cells, block));
    for (size_t i = 0; i < form->bins; i++)
        if (!free_list(glibc, list_of_bin(i), target_word(glibc->target, bins + 8 * i)))
            return false;
    return true;
}

struct tls_offsets {
    struct target *target;
    size_t count;
    uint64_t items[TLS_OFFSETS_MAX];
};

/* The library's table of addresses has the offset of each of its thread-local variables. */
static void seek_tls_offsets(void *context, struct gl_range range)
{
    struct tls_offsets *offsets = context;
    for (uintptr_t at = range.start; at < range.end && offsets->count < TLS_OFFSETS_MAX; at += 8) {
        uint64_t word = target_word(offsets->target, at);
        if (word % 8 == 0 && word != 0 && -word < UINT32_MAX / 4 &&
            !target_mapping_at(offsets->target, at)->executable)
            offsets->items[offsets->count++] = -word;
    }
}

static bool read_thread_caches(struct glibc *glibc)
{
    struct tls_offsets offsets = {.target = glibc->target};
    bool is_static = glibc->module->raw.flags & GL_MODULE_MAIN;
    if (!is_static)
        target_each_written(glibc->target, glibc->module->range, seek_tls_offsets, &offsets);
    size_t count =
        is_static ? gl_min(glibc->module->tls_bytes, STATIC_TLS_SEARCHED) / 8 : offsets.count;
    FOR_EACH (control_block, glibc->layout->control_blocks) {
        for (size_t i = 0; i < count; i++) {
            uintptr_t variable = *control_block - (is_static ? 8 * (i + 1) : offsets.items[i]);
            if (!read_cache(glibc, target_word(glibc->target, variable), !is_static))
                return false;
        }
    }
    return true;
}

/* ---- Chunks on their way ---- */

struct hand {
    struct glibc *glibc;
    pid_t thread;
    uint8_t *kept; /* a bit for each cell */
};

/* These are free, unless the links are only stale. So they are merely kept. */
static void keep_list(const struct hand *hand, struct list list, uintptr_t link)
{
    struct glibc *glibc = hand->glibc;
    for (uint32_t id; link != 0 && (id = member_at(glibc, list, link)) != NO_CELL;) {
        if (hand->kept[id / 8] >> id % 8 & 1)
            return;
        hand->kept[id / 8] |= (uint8_t)(1U << id % 8);
        APPEND(glibc->layout->in_hand, (struct block_in_hand){id, hand->thread});
        link = next_link(glibc, list, link);
    }
}

/* Inside malloc a chunk is known by its header, or by that of the free one that it is joining. It
 * may head a fast bin that was taken out to be merged. And a thread that ends has its cache only in
 * a register while it empties that. */
static void keep_word(const struct hand *hand, uintptr_t word)
{
    struct glibc *glibc = hand->glibc;
    const struct cache_form *form = form_of_cache(glibc, word);
    for (size_t i = 0; form != NULL && i < form->bins; i++)
        keep_list(hand, list_of_bin(i),
                  target_word(glibc->target, word + form->bins * form->count_size + 8 * i));
    bool at_start = false;
    uint32_t cell = cells_find(glibc->layout->cells, word + CHUNK_HEADER, &at_start);
    if (!at_start)
        return;
    if (cells_is_free(glibc->layout->cells, cell))
        word += chunk_size_of(glibc, word + CHUNK_HEADER);
    keep_list(hand, (struct list){CHUNK_HEADER, chunk_size_of(glibc, word + CHUNK_HEADER)}, word);
}

/* malloc waits for its locks, and for the kernel's changes to its memory. */
static bool may_be_in_malloc(const struct glibc *glibc, const struct user_regs_struct *registers)
{
    static const long calls[] = {SYS_brk,    SYS_mmap,     SYS_munmap,
                                 SYS_mremap, SYS_mprotect, SYS_madvise};
    if (!gl_range_has(glibc->module->range, registers->rip))
        return false;
    bool may = !thread_is_in_call(registers);
    for (size_t i = 0; i < GL_COUNT(calls); i++)
        may |= (long)registers->orig_rax == calls[i];
    if (registers->orig_rax == SYS_futex) {
        FOR_EACH (arena, glibc->arenas)
            may |= registers->rdi == arena->address;
    }
    return may;
}

static void keep_chunks_in_hand(struct glibc *glibc)
{
    uint8_t *kept = must(calloc(glibc->layout->cells->count / 8 + 1, 1));
    FOR_EACH (thread, glibc->target->threads) {
        uint64_t words[(sizeof thread->registers + FRAMES_SEARCHED) / 8];
        if (!may_be_in_malloc(glibc, &thread->registers))
            continue;
        char *frames = mempcpy(words, &thread->registers, sizeof thread->registers);
        target_read(glibc->target, frames, thread->registers.rsp - RED_ZONE, FRAMES_SEARCHED);
        for (size_t i = 0; i < GL_COUNT(words); i++)
            keep_word(&(struct hand){glibc, thread->id, kept}, words[i]);
    }
    free(kept);
}

bool glibc_read_caches(struct glibc *glibc)
{
    FOR_EACH (arena, glibc->arenas) {
        if (!read_fast_bins(glibc, arena))
            return false;
    }
    if (!read_thread_caches(glibc))
        return false;
    keep_chunks_in_hand(glibc);
    return true;
}
