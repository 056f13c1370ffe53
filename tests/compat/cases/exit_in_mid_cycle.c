// Workers exit in every way while another of their threads allocates. Each must deliver its
// status and buffered output, and leave no process that holds its pipe open.
#include "case.h"

static __attribute__((noreturn)) void work(int turn, int out)
{
    FILE *stream = fdopen(out, "w");
    CHECK(stream && fputs("done", stream) >= 0);
    churner_start(LEAK_BYTES / 4);
    churn(hash(turn) % (16 * MIB));
    if (turn % 3 == 0)
        exit(turn);
    fflush(stream);
    if (turn % 3 == 1)
        quick_exit(turn);
    _exit(turn);
}

int main(void)
{
    for (int turn = 0; turn < 18; turn++) {
        int ends[2];
        char said[8];
        CHECK(pipe(ends) == 0);
        pid_t child = fork();
        if (child == 0)
            work(turn, ends[1]);
        close(ends[1]);
        int status = wait_status(child);
        CHECK(WIFEXITED(status) && WEXITSTATUS(status) == turn);
        CHECK(read(ends[0], said, sizeof said) == 4);
        CHECK(read(ends[0], said, sizeof said) == 0);
        close(ends[0]);
    }
    churn_with_locals(FORK_LEAK_BYTES);
}
