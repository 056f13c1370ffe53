// Sets every signal back to SIG_DFL to be rid of inherited state, as sshd and
// daemons that follow the SysV start-up recipe do.
#include "case.h"

static void write_to_heap(void)
{
    memset(cold_buffer(), 'w', PAGE);
}

int main(void)
{
    churn(LEAK_BYTES / 8);
    for (int number = 1; number < NSIG; number++)
        signal(number, SIG_DFL);
    REPEAT_WHILE_CHURNING(write_to_heap);
}
