// Puts a guard region (Linux 6.13) into a block that it keeps, as a pool of stacks would. The
// kernel then flags the block's whole mapping, which must not keep the leaks beside it in memory.
#include "case.h"

enum { ADVISE_GUARD = 102 };

static void *volatile kept;

static NOINLINE void keep_guarded_block(void)
{
    void *block;
    CHECK(posix_memalign(&block, PAGE, 4 * PAGE) == 0);
    if (madvise(memset(block, 1, 4 * PAGE), PAGE, ADVISE_GUARD) != 0)
        skip("no guard regions");
    kept = stow(block);
}

int main(void)
{
    free(escape(malloc(LEAK_BYTES))); // so that one mapping will hold all of the leak
    keep_guarded_block();
    scrub();
    churn(LEAK_BYTES);
    char *block = unstow(kept);
    CHECK_KEPT(malloc_usable_size(block) > 0 && is_filled(block + PAGE, 1, 3 * PAGE));
    CHECK(getcwd(block, PAGE) == NULL && errno == EFAULT);
}
