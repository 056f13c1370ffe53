// Uses every aligned allocator with alignments up to 4 MiB, as FFmpeg, QEMU and
// O_DIRECT users do, and expects 16-byte alignment from malloc.
// flags: -fno-builtin
#include "case.h"
#include <gnu/libc-version.h>

static void *blocks[64];
static size_t count;

static void keep(void *block, size_t alignment)
{
    CHECK(block && (uintptr_t)block % alignment == 0);
    blocks[count] = canary_fill(block, small_id(count));
    count++;
}

static void ask_for_odd_alignments(void)
{
    bool refuses = strverscmp(gnu_get_libc_version(), "2.38") >= 0;
    for (size_t alignment = 0; alignment <= 48; alignment += 24) {
        errno = 0;
        void *block = aligned_alloc(alignment, 96);
        CHECK(refuses ? !block && errno == EINVAL : block != NULL);
        CHECK(memalign(alignment, 96) != NULL);
    }
}

int main(void)
{
    void *block;
    ask_for_odd_alignments();
    CHECK(posix_memalign(&block, 0, 128) == EINVAL && posix_memalign(&block, 4, 128) == EINVAL);
    CHECK(posix_memalign(&block, 24, 128) == EINVAL);
    for (size_t alignment = 16; alignment <= 4 * MIB; alignment *= 2) {
        CHECK(posix_memalign(&block, alignment, 128) == 0);
        keep(block, alignment);
        keep(memalign(alignment, 128), alignment);
        keep(aligned_alloc(alignment, alignment < 128 ? 128 : alignment), alignment);
    }
    keep(valloc(128), PAGE);
    keep(memset(pvalloc(1), 0, PAGE), PAGE);
    for (size_t size = 16; size < 600; size++)
        CHECK((uintptr_t)malloc(size) % 16 == 0);
    churn(LEAK_BYTES);
    for (size_t i = 0; i < count; i++) {
        CHECK(canary_intact(blocks[i], small_id(i)));
        free(blocks[i]);
    }
}
