// For programs that get their own blocks evicted, and then look at them.
#ifndef PARKED_H
#define PARKED_H

#include "kernel.h"
#include "preload/api/gleaner.h"

// ---- Contents that follow from a seed ----

// Every other word is the seed itself, which a test can search the store for.
static inline uint64_t pattern_word(uint64_t seed, size_t index)
{
    return index % 2 ? hash(seed + index) | 0x8080808080808080 : seed;
}

static NOINLINE void *pattern_fill(void *memory, size_t size, uint64_t seed)
{
    for (size_t i = 0; i < size / 8; i++)
        ((uint64_t *)memory)[i] = pattern_word(seed, i);
    return memory;
}

static NOINLINE bool pattern_intact(const void *memory, size_t size, uint64_t seed)
{
    for (size_t i = 0; i < size / 8; i++)
        if (((const uint64_t *)memory)[i] != pattern_word(seed, i))
            return false;
    return true;
}

// A block of a page or more shares no page with another.
static inline void *allocate_pages(size_t size)
{
    void *block = escape(size < PAGE ? malloc(size) : aligned_alloc(PAGE, size));
    CHECK(block != NULL);
    return block;
}

// ---- Groups of blocks that no pointer leads to ----

enum { GROUP_MOST = 8192 };

struct group {
    uint64_t seed;
    size_t count;
    struct member {
        void *inverted;
        size_t size;
    } members[GROUP_MOST];
};

// Sets `member` to each in turn.
#define FOR_MEMBERS(group)                                                                     \
    for (struct member *member = (group)->members; member < (group)->members + (group)->count; \
         member++)

// Adds a MiB of blocks of one size. `prepare` sees each while it is still blank.
static NOINLINE void group_add(struct group *group, size_t size, void (*prepare)(void *, size_t))
{
    for (size_t bytes = 0; bytes < MIB; bytes += size) {
        void *block = allocate_pages(size);
        if (prepare)
            prepare(block, size);
        CHECK(group->count < GROUP_MOST);
        group->members[group->count++] =
            (struct member){invert(pattern_fill(block, size, group->seed)), size};
    }
}

static NOINLINE void group_check(struct group *group)
{
    FOR_MEMBERS(group)
    CHECK(pattern_intact(invert(member->inverted), member->size, group->seed));
}

static NOINLINE void group_free(struct group *group)
{
    FOR_MEMBERS(group)
    free(invert(member->inverted));
    group->count = 0;
}

// How much of the group is mapped from a file, by the kernel's account. Touches no block.
static NOINLINE size_t group_evicted_percent(struct group *group)
{
    size_t evicted = 0, total = 0;
    char buffer[BUFSIZ], line[PATH_MAX + 128]; // on the stack, where scrub() erases the addresses
    FILE *maps = fopen("/proc/self/maps", "r");
    CHECK(maps != NULL && setvbuf(maps, buffer, _IOFBF, sizeof buffer) == 0);
    for (uintptr_t done = 0, start, end, inode; fgets(line, sizeof line, maps); done = end) {
        CHECK(sscanf(line, "%lx-%lx %*s %*s %*s %lu", &start, &end, &inode) == 3);
        start = start > done ? start : done; // a mapping that has just grown is listed again
        FOR_MEMBERS(group)
        {
            uintptr_t block = (uintptr_t)invert(member->inverted);
            evicted += inode && block >= start && block < end ? member->size : 0;
        }
    }
    fclose(maps);
    FOR_MEMBERS(group)
    total += member->size;
    return (100 * evicted + total - 1) / total;
}

// A block that was born during one cycle is condemned by the next at the earliest.
static inline void collect_thoroughly(void)
{
    for (int i = 0; i < 3; i++) {
        scrub();
        gleaner_collect();
    }
}

#endif
