// blocks DEED [shared]: gets hidden blocks evicted, does one thing to each, and checks what glibc
// would promise: at once, and again after more cycles. Then calloc must give zeroes in their place.
// With `shared`, a child has shared the memory since the eviction, so that no page may move.
#include "parked.h"

#include <sched.h>

enum { SEED = 0x5eed, NEW_SEED = 0xfeed };

static struct group group = {.seed = SEED};

static void leave(struct member *member, char *block)
{
}

static void is_unchanged(struct member *member, char *block)
{
    CHECK(pattern_intact(block, member->size, SEED));
}

static void overwrite(struct member *member, char *block)
{
    pattern_fill(block, member->size, NEW_SEED);
}

static void is_overwritten(struct member *member, char *block)
{
    CHECK(pattern_intact(block, member->size, NEW_SEED));
}

static void pass_through_kernel(struct member *member, char *block)
{
    int file = memfd_create("copy", 0);
    ssize_t size = (ssize_t)member->size;
    char *copy = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    CHECK(copy != MAP_FAILED && write(file, block, size) == size);
    is_unchanged(member, copy);
    overwrite(member, copy);
    CHECK(pread(file, block, size, 0) == size && munmap(copy, size) == 0 && close(file) == 0);
}

static void measure(struct member *member, char *block)
{
    size_t usable = malloc_usable_size(block);
    CHECK(usable >= member->size);
    memset(block + member->size, 1, usable - member->size);
}

static void resize(struct member *member, size_t size)
{
    void *block = realloc(invert(member->inverted), size);
    CHECK(block != NULL);
    *member = (struct member){invert(block), size < member->size ? size : member->size};
}

static void grow(struct member *member, char *block)
{
    resize(member, 3 * member->size);
}

static void shrink(struct member *member, char *block)
{
    resize(member, member->size / 4 * 3);
}

// Every other block, so that its neighbours are seen to survive.
static void free_some(struct member *member, char *block)
{
    if ((member - group.members) % 2) {
        free(block);
        *member = (struct member){invert(NULL), 0};
    }
}

static void drop_first_page(struct member *member, char *block)
{
    CHECK(madvise(block, PAGE, MADV_DONTNEED) == 0);
}

static void lacks_first_page(struct member *member, char *block)
{
    CHECK(is_filled(block, 0, PAGE));
    for (size_t i = PAGE / 8; i < member->size / 8; i++)
        CHECK(((uint64_t *)block)[i] == pattern_word(SEED, i));
}

static void free_lazily_and_overwrite(struct member *member, char *block)
{
    CHECK(madvise(block, member->size, MADV_FREE) == 0);
    overwrite(member, block);
}

static void wipe_on_fork(struct member *member, char *block)
{
    CHECK(madvise(block, member->size, MADV_WIPEONFORK) == 0);
}

// A fork for each block would be slow.
static bool is_sampled(const struct member *member)
{
    return (member - group.members) % 37 == 0 || member == &group.members[group.count - 1];
}

static void is_wiped_in_child_only(struct member *member, char *block)
{
    if (is_sampled(member)) {
        pid_t child = fork();
        if (child == 0)
            _exit(!is_filled(block, 0, member->size));
        CHECK(wait_status(child) == 0);
    }
    is_unchanged(member, block);
}

static void protect(struct member *member, char *block)
{
    CHECK(mprotect(block, member->size, PROT_READ) == 0);
}

static void is_read_only(struct member *member, char *block)
{
    CHECK(!is_sampled(member) || write_faults(block));
    is_unchanged(member, block);
}

static void unprotect(struct member *member, char *block)
{
    CHECK(mprotect(block, member->size, PROT_READ | PROT_WRITE) == 0);
}

static void drop_protected_page(struct member *member, char *block)
{
    protect(member, block);
    drop_first_page(member, block);
}

static void lacks_protected_page(struct member *member, char *block)
{
    CHECK(!is_sampled(member) || write_faults(block));
    lacks_first_page(member, block);
}

static void lock(struct member *member, char *block)
{
    CHECK(mlock(block, member->size) == 0);
}

static void lock_all(struct member *member, char *block)
{
    if (member == group.members)
        CHECK(mlockall(MCL_CURRENT) == 0 || errno == ENOMEM);
}

static void is_locked(struct member *member, char *block)
{
    CHECK(msync(block, member->size, MS_INVALIDATE) == -1 && errno == EBUSY);
    is_unchanged(member, block);
}

typedef void action(struct member *member, char *block);

static const struct deed {
    const char *name;
    bool whole_pages;
    action *act, *check, *undo;
} deeds[] = {
    {"nothing", false, leave, leave, NULL},
    {"read", false, leave, is_unchanged, leave},
    {"write", false, overwrite, is_overwritten, leave},
    {"system_calls", false, pass_through_kernel, is_overwritten, leave},
    {"malloc_usable_size", false, measure, is_unchanged, leave},
    {"grow", false, grow, is_unchanged, leave},
    {"shrink", false, shrink, is_unchanged, leave},
    {"free", false, free_some, is_unchanged, leave},
    {"free_untouched", false, leave, leave, leave},
    {"MADV_DONTNEED", true, drop_first_page, lacks_first_page, leave},
    {"MADV_FREE", true, free_lazily_and_overwrite, is_overwritten, leave},
    {"MADV_WIPEONFORK", true, wipe_on_fork, is_wiped_in_child_only, leave},
    {"mprotect", true, protect, is_read_only, unprotect},
    {"protected_MADV_DONTNEED", true, drop_protected_page, lacks_protected_page, unprotect},
    {"mlockall", false, lock_all, leave, NULL},
    {"mlock", true, lock, is_locked, leave},
};

// The first shares its pages with other blocks.
static const size_t sizes[] = {512, PAGE, 4 * PAGE, 256 * KIB, MIB};

static NOINLINE void apply(action *act)
{
    FOR_MEMBERS(&group)
    act(member, invert(member->inverted));
}

static void check_calloc(void)
{
    for (size_t i = 0; i < COUNT(sizes); i++)
        for (size_t bytes = 0; bytes < 2 * MIB; bytes += sizes[i])
            CHECK(is_filled(escape(calloc(1, sizes[i])), 0, sizes[i]));
}

static int end_at_once(void *unused)
{
    return 0;
}

static void share_memory(void)
{
    static char stack[64 * KIB];
    CHECK(wait_status(clone(end_at_once, stack + sizeof stack, CLONE_VM | SIGCHLD, NULL)) == 0);
}

int main(int argc, char **argv)
{
    const struct deed *deed = deeds;
    while (strcmp(deed->name, argv[1]) != 0)
        CHECK(++deed < deeds + COUNT(deeds));
    for (size_t i = deed->whole_pages; i < COUNT(sizes); i++)
        group_add(&group, sizes[i], NULL);
    collect_thoroughly();
    printf("%zu\n", group_evicted_percent(&group));
    if (argc > 2)
        share_memory();

    apply(deed->act);
    apply(deed->check);
    collect_thoroughly();
    apply(deed->check);
    if (!deed->undo)
        return 0;
    apply(deed->undo);
    group_free(&group);
    check_calloc();
    collect_thoroughly();
    check_calloc();
}
