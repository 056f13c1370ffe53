// Runs other programs with vfork, posix_spawn, system and popen while a thread
// allocates, as make, ninja and CGI servers do.
#include "case.h"
#include <spawn.h>

static char *const command[] = {"/bin/sh", "-c", "exit 3", NULL};

static NOINLINE pid_t call_vfork(void)
{
    pid_t child = vfork();
    if (child == 0) {
        execv(command[0], command);
        _exit(127);
    }
    return child;
}

static void run_helpers(void)
{
    const int exited_3 = W_EXITCODE(3, 0);
    pid_t child;
    char line[16];
    CHECK(wait_status(call_vfork()) == exited_3);
    CHECK(posix_spawn(&child, command[0], NULL, NULL, command, environ) == 0);
    CHECK(wait_status(child) == exited_3);
    CHECK(system("exit 3") == exited_3);
    FILE *output = popen("echo hello", "r");
    CHECK(output && fgets(line, sizeof line, output) && strcmp(line, "hello\n") == 0);
    CHECK(pclose(output) == 0);
}

int main(void)
{
    REPEAT_WHILE_CHURNING(run_helpers);
}
