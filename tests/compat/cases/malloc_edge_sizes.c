// Asks for zero bytes and for impossible sizes and relies on glibc's answers, as
// xmalloc wrappers and parsers of untrusted length fields do.
// flags: -fno-builtin
#include "case.h"

static volatile size_t huge = SIZE_MAX;

#define CHECK_REFUSED(call) (errno = 0, CHECK((call) == NULL && errno == ENOMEM))

int main(void)
{
    void *first = malloc(0), *second = malloc(0), *third = calloc(0, 0);
    void *volatile kept = canary_new(2);
    CHECK(first && second && third && first != second && second != third);
    CHECK_REFUSED(malloc(huge));
    CHECK_REFUSED(malloc(huge - 15));
    CHECK_REFUSED(malloc(huge / 2));
    CHECK_REFUSED(calloc(huge / 2 + 2, 2));
    CHECK_REFUSED(realloc(kept, huge));
    CHECK_REFUSED(reallocarray(kept, huge / 2 + 2, 2));
    CHECK_REFUSED(memalign(PAGE, huge - PAGE));
    CHECK_REFUSED(pvalloc(huge));
    churn(LEAK_BYTES);
    CHECK(canary_intact(kept, 2) && malloc(0) != first);
    free(first);
    free(second);
    free(third);
    free(NULL);
}
