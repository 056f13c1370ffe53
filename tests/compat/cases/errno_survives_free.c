// Cleans up between a failed call and the test of errno, as gnulib programs do now
// that POSIX requires free to preserve it. Plain stores must preserve it too.
// flags: -fno-builtin
#include "case.h"

static void clean_up_after_error(void)
{
    static size_t turn;
    void *block = allocate(canary_size(turn++));
    char *record = cold_buffer();
    errno = EDOM;
    memset(record, 'e', PAGE);
    free(block);
    CHECK(errno == EDOM);
}

int main(void)
{
    REPEAT_WHILE_CHURNING(clean_up_after_error);
}
