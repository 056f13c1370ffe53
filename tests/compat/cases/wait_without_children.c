// Reaps until wait() reports ECHILD and counts each SIGCHLD, as shells and init do.
// It starts no children, so it must see none.
#include "case.h"

static volatile int notices;

static void on_child(int number)
{
    increment(&notices);
}

static void reap(void)
{
    CHECK(wait(NULL) == -1 && errno == ECHILD);
}

int main(void)
{
    set_handler(SIGCHLD, on_child);
    REPEAT_WHILE_CHURNING(reap);
    CHECK(notices == 0);
}
