// Calls whose argument or result is the only pointer to a block. See stepper.h.
#include "stepper.h"

#define TINY ((size_t)40)
#define SMALL ((size_t)1000)
#define LONE ((size_t)20000) // a thread's cache holds only one
#define LARGE (160 * KIB)
#define HUGE (5 * MIB)

enum { MANY_BLOCKS = 256 };
enum cache { AS_IT_COMES, EMPTY, FULL, WITH_SPARES };

static const struct path {
    const char *name;
    struct call (*prepare)(void);
    size_t old_size, new_size; // 0 for no argument, and for no result
    enum cache cache;
    bool moves;
} * path;

static size_t bytes_before, reclaimed_before;
static void *aligned_result;
static bool quarantines;

// ---- Preparing ----

// Returns how many of the blocks fit into the empty cache: an overflow shows in the heap's size.
static NOINLINE size_t pass_through_cache(size_t size, size_t count)
{
    void *blocks[MANY_BLOCKS];
    for (size_t i = 0; i < count; i++)
        blocks[i] = allocate(size);
    malloc_trim(0);
    size_t bytes = figures().heap_bytes, fitting = 0;
    for (size_t i = 0; i < count; i++) {
        free(blocks[i]);
        fitting += fitting == i && figures().heap_bytes == bytes;
    }
    return fitting;
}

// The next free overflows the cache, which first has to open.
static NOINLINE void fill_cache(size_t size)
{
    static size_t capacity;
    if (!capacity) {
        pass_through_cache(size, MANY_BLOCKS);
        capacity = pass_through_cache(size, MANY_BLOCKS);
        CHECK(capacity > 0 && capacity < MANY_BLOCKS);
    }
    pass_through_cache(size, capacity);
}

// A block that is to be resized has the only pointer to another.
static NOINLINE void *new_argument(void)
{
    void **block = memset(allocate(path->old_size), 0x5a, path->old_size);
    if (path->new_size)
        *block = canary_new(2);
    return block;
}

static struct call call_malloc(void)
{
    return CALL(malloc, path->new_size, 0, 0);
}

static struct call call_calloc(void)
{
    return CALL(calloc, 1, path->new_size, 0);
}

static struct call call_memalign(void)
{
    return CALL(memalign, 2 * PAGE, path->new_size, 0);
}

static struct call call_posix_memalign(void)
{
    return CALL(posix_memalign, &aligned_result, 64, path->new_size);
}

static struct call call_free(void)
{
    return CALL(free, new_argument(), 0, 0);
}

static struct call call_realloc(void)
{
    return CALL(realloc, new_argument(), path->new_size, 0);
}

// Shows that nothing but the call keeps the block: for one instruction, nothing does.
static NOINLINE __attribute__((naked)) void hide_and_free(void)
{
    __asm__("not %rdi\n"
            "not %rdi\n"
            "jmp *free@GOTPCREL(%rip)");
}

static struct call call_hide_and_free(void)
{
    return CALL(hide_and_free, new_argument(), 0, 0);
}

static struct call prepared;

static struct call prepare(void)
{
    bytes_before = allocated_bytes();
    reclaimed_before = figures().reclaimed_blocks;
    prepared = path->prepare();
    if (path->cache == EMPTY)
        malloc_trim(0);
    else if (path->cache == FULL)
        fill_cache(path->old_size);
    else if (path->cache == WITH_SPARES)
        for (int i = 0; i < 1000; i++)
            free(allocate(LARGE));
    else if (path->new_size && path->new_size < LONE)
        for (int i = 0; i < 16; i++) // until the cache opens
            free(allocate(path->new_size));
    return prepared;
}

// ---- Checking ----

static NOINLINE void check_and_free(void **block)
{
    if (path->prepare == call_posix_memalign) {
        block = aligned_result;
        aligned_result = NULL;
    }
    CHECK(block && malloc_usable_size(block) >= path->new_size);
    if (path->prepare == call_calloc)
        CHECK(is_filled(block, 0, path->new_size));
    void *first_word = *block;
    check_single_owners(path->new_size);
    CHECK(*(void **)escape(block) == first_word);
    if (path->old_size) {
        size_t kept = path->old_size < path->new_size ? path->old_size : path->new_size;
        CHECK(quarantines || path->moves == (block != invert(prepared.hidden_first)));
        CHECK(is_filled(block + 1, 0x5a, kept - sizeof *block) && canary_intact(*block, 2));
        free(*block);
    }
    free(block);
}

static void check(void *result)
{
    if (path->new_size)
        check_and_free(result);
    if (path->old_size)
        check_single_owners(path->old_size);
}

static void settle(void)
{
    if (quarantines)
        complete_cycle();
    else
        CHECK(figures().reclaimed_blocks == reclaimed_before);
    CHECK(allocated_bytes() == bytes_before);
}

static const struct path paths[] = {
    {"malloc-tiny", call_malloc, 0, TINY, AS_IT_COMES, false},
    {"malloc-tiny-wide", call_malloc, 0, 200, AS_IT_COMES, false},
    {"malloc-beyond-medium", call_malloc, 0, 2 * SMALL, AS_IT_COMES, false},
    {"malloc-small", call_malloc, 0, SMALL, AS_IT_COMES, false},
    {"malloc-refill", call_malloc, 0, TINY, EMPTY, false},
    {"malloc-large", call_malloc, 0, LARGE, EMPTY, false},
    {"malloc-spare", call_malloc, 0, LARGE, WITH_SPARES, false},
    {"calloc-small", call_calloc, 0, SMALL, AS_IT_COMES, false},
    {"calloc-huge", call_calloc, 0, HUGE, EMPTY, false},
    {"memalign-large", call_memalign, 0, LARGE, EMPTY, false},
    {"posix_memalign-small", call_posix_memalign, 0, SMALL, EMPTY, false},
    {"free-tiny", call_free, TINY, 0, AS_IT_COMES, false},
    {"free-overflow", call_free, TINY, 0, FULL, false},
    {"free-overflow-lone", call_free, LONE, 0, FULL, false},
    {"free-large", call_free, LARGE, 0, AS_IT_COMES, false},
    {"free-to-spares", call_free, LARGE, 0, WITH_SPARES, false},
    {"realloc-to-nothing", call_realloc, LARGE, 0, AS_IT_COMES, false},
    {"realloc-small-in-place", call_realloc, SMALL, SMALL - 100, AS_IT_COMES, false},
    {"realloc-tiny-to-small", call_realloc, TINY, SMALL, AS_IT_COMES, true},
    {"realloc-refill", call_realloc, SMALL, TINY, EMPTY, true},
    {"realloc-overflow", call_realloc, LONE, TINY, FULL, true},
    {"realloc-small-to-large", call_realloc, SMALL, LARGE, EMPTY, true},
    {"realloc-large-to-small", call_realloc, LARGE, SMALL, AS_IT_COMES, true},
    {"realloc-large-grows", call_realloc, LARGE, LARGE + 16 * KIB, AS_IT_COMES, false},
    {"realloc-large-shrinks", call_realloc, 2 * LARGE, LARGE, AS_IT_COMES, false},
    {"control-tiny", call_hide_and_free, TINY, 0, AS_IT_COMES, false},
    {"control-overflow", call_hide_and_free, TINY, 0, FULL, false},
    {"control-large", call_hide_and_free, LARGE, 0, AS_IT_COMES, false},
};

int main(int argc, char **argv)
{
    const char *options = getenv("GLEANER_OPTIONS");
    quarantines = options && strstr(options, "free=");
    for (path = paths; path < paths + COUNT(paths); path++) {
        if (argc == 1)
            puts(path->name);
        else if (argc == 4 && strcmp(argv[1], path->name) == 0)
            step_through((struct trial){prepare, NULL, check, settle, false}, argv + 2);
    }
    return argc == 1 ? 0 : 2;
}
