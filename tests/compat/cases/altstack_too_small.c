// A signal's frame does not fit on the alternate stack. The process dies, and nothing below that
// stack is overwritten.
#include "case.h"
#include <sys/resource.h>

enum { SMALLEST_STACK = 2048, ROOM_BELOW = 64 * KIB };

static void leave(int number)
{
    _exit(0);
}

static void *take_signal(void *memory)
{
    struct sigaction action = {.sa_handler = leave, .sa_flags = SA_ONSTACK};
    stack_t stack = {.ss_sp = (char *)memory + ROOM_BELOW, .ss_size = SMALLEST_STACK};
    if (sigaltstack(&stack, NULL) == 0 && sigaction(SIGUSR1, &action, NULL) == 0)
        raise(SIGUSR1);
    return NULL;
}

int main(void)
{
    if (!__builtin_cpu_supports("avx512f"))
        skip("this processor's frames fit on any alternate stack");
    char *memory = map_anonymous(ROOM_BELOW + PAGE, PROT_READ | PROT_WRITE, MAP_SHARED);
    churn_with_locals(LEAK_BYTES);
    pid_t child = fork();
    if (child == 0) {
        setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
        join_thread(start_thread(take_signal, memory));
        _exit(0);
    }
    int status = wait_status(child);
    CHECK(WIFSIGNALED(status) && WTERMSIG(status) == SIGSEGV && is_filled(memory, 0, ROOM_BELOW));
}
