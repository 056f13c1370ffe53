// crash WAY
// Dies in crash_here() while another thread keeps the collector busy.
#include "case.h"

static NOINLINE int overflow_stack(size_t depth)
{
    volatile char frame[KIB] = {0};
    return depth == SIZE_MAX ? 0 : overflow_stack(depth + 1) + frame[0];
}

static char *address_for(const char *way)
{
    if (strcmp(way, "read-only-block") == 0) {
        char *page = aligned_alloc(PAGE, PAGE);
        CHECK(page != NULL && mprotect(page, PAGE, PROT_READ) == 0);
        return page;
    }
    if (strcmp(way, "truncated-file") == 0)
        return mmap(NULL, PAGE, PROT_WRITE, MAP_SHARED, memfd_create("empty", 0), 0);
    return NULL;
}

static NOINLINE void crash_here(const char *way, volatile char *address)
{
    if (strcmp(way, "stack-overflow") == 0)
        overflow_stack(0);
    else if (strcmp(way, "abort") == 0)
        abort();
    else if (strcmp(way, "run-heap") == 0)
        ((void (*)(void))allocate_zeroed(PAGE))();
    else if (strcmp(way, "sent-sigsegv") == 0)
        raise(SIGSEGV);
    else if (strcmp(way, "sent-sigsys") == 0)
        raise(SIGSYS);
    else
        *address = 1;
    _exit(0);
}

int main(int argc, char **argv)
{
    CHECK(argc == 2);
    char *address = address_for(argv[1]);
    if (strcmp(argv[1], "null-with-sigsegv-blocked") == 0)
        mask_signal(SIG_BLOCK, SIGSEGV);
    if (strcmp(argv[1], "null-with-sigsegv-ignored") == 0)
        set_handler(SIGSEGV, SIG_IGN);
    churner_start(LEAK_BYTES);
    churn(24 * MIB);
    crash_here(argv[1], address);
}
