// Forks with _Fork, syscall(2) and its own syscall instruction, none of which runs atfork
// handlers, as container runtimes do. Having one thread, it may go on allocating in the child.
#include "kernel.h"

static pid_t fork_by(int way)
{
    if (way == 0)
        return _Fork();
    return (pid_t)(way == 1 ? syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0)
                            : inline_syscall(SYS_fork, 0, 0, 0, 0));
}

int main(void)
{
    static void *slots[CARGO_SLOTS];
    cargo_load(slots);
    for (int turn = 0; turn < 24; turn++) {
        churn(5 * MIB);
        pid_t child = fork_by(turn % 3);
        if (child == 0) {
            for (size_t leaked = 0; leaked < (turn < 21 ? MIB : FORK_LEAK_BYTES); leaked += MIB) {
                CHECK(getcwd(cold_buffer(), PAGE) != NULL);
                cargo_trade(slots);
                churn(MIB);
            }
            cargo_check(slots);
            _exit(0);
        }
        CHECK(wait_status(child) == 0);
    }
    cargo_check(slots);
}
