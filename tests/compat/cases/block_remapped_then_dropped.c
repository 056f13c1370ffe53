// Maps over parts of blocks, locks them or gives advice about them, and then frees or leaks them.
// None of that may be left for the blocks that come to lie there later.
#include "case.h"

enum { ADVISE_GUARD = 102, BLOCKS = 256 };
#define HALF (512 * KIB)

static char *whole_pages(size_t size)
{
    void *block;
    CHECK(posix_memalign(&block, PAGE, size) == 0);
    return memset(block, 1, size);
}

static void map_over(char *start, size_t size, int protection, int flags, int fd)
{
    CHECK(mmap(start, size, protection, flags | MAP_FIXED, fd, 0) == start);
}

static NOINLINE void free_guarded_and_mirrored(int file)
{
    char *guarded = whole_pages(MIB), *mirrored = whole_pages(2 * HALF);
    map_over(guarded, PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1);
    map_over(mirrored, HALF, PROT_READ | PROT_WRITE, MAP_SHARED, file);
    map_over(mirrored + HALF, HALF, PROT_READ | PROT_WRITE, MAP_SHARED, file);
    escape(memset(mirrored, 0x11, HALF));
    free(guarded);
    free(mirrored);
}

// Some stay, so that the others' slots are reused where they are.
static NOINLINE void leak_advised(void)
{
    static void *volatile kept[BLOCKS];
    for (size_t i = 0; i < BLOCKS; i++) {
        char *block = whole_pages(PAGE);
        CHECK(madvise(block, PAGE, i % 2 ? MADV_DONTFORK : MADV_WIPEONFORK) == 0);
        kept[i] = i % 4 == 0 ? block : NULL;
    }
    CHECK(kept[0] != NULL);
    for (size_t i = 0; i < 8; i++)
        CHECK(madvise(whole_pages(256 * KIB), PAGE, ADVISE_GUARD) == 0 || errno == EINVAL);
}

static void check_lock_ends_with_block(void)
{
    char *block = whole_pages(MIB);
    CHECK(mlock(block, 4 * PAGE) == 0);
    free(block);
    FILE *status = fopen("/proc/self/status", "r");
    char line[256];
    CHECK(status != NULL);
    while (fgets(line, sizeof line, status) && strncmp(line, "VmLck:", 6) != 0)
        continue;
    CHECK(strtol(line + 6, NULL, 10) == 0 && fclose(status) == 0);
}

static void check_child_inherits_new_blocks(void)
{
    char *blocks[BLOCKS];
    for (size_t i = 0; i < BLOCKS; i++)
        blocks[i] = whole_pages(PAGE);
    pid_t child = fork();
    for (size_t i = 0; child == 0 && i < BLOCKS; i++)
        CHECK(is_filled(blocks[i], 1, PAGE));
    if (child == 0)
        _exit(0);
    CHECK(wait_status(child) == 0);
}

int main(void)
{
    static char contents[HALF];
    mallopt(M_MMAP_THRESHOLD, 128 * KIB); // glibc unmaps these blocks
    int file = memfd_create("mirror", 0);
    CHECK(ftruncate(file, HALF) == 0);
    free_guarded_and_mirrored(file);
    leak_advised();
    scrub();
    churn_with_locals(LEAK_BYTES);
    CHECK(pread(file, contents, HALF, 0) == HALF && is_filled(contents, 0x11, HALF));
    check_lock_ends_with_block();
    check_child_inherits_new_blocks();
}
