// A worker dereferences NULL and its supervisor expects to see SIGSEGV, as the
// master processes of nginx and PostgreSQL do.
#include "case.h"

int main(void)
{
    churn(FORK_LEAK_BYTES);
    pid_t child = fork();
    if (child == 0) {
        churn_with_locals(FORK_LEAK_BYTES);
        *(volatile int *)escape(NULL) = 1;
        _exit(0);
    }
    int status = wait_status(child);
    CHECK(WIFSIGNALED(status) && WTERMSIG(status) == SIGSEGV);
}
