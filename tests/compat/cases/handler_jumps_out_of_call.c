// Leaves a blocking call by siglongjmp from a handler, as shells and old timeout code do, and
// then goes on moving pointers. The call never returns.
#include "case.h"
#include <poll.h>
#include <setjmp.h>
#include <sys/time.h>

static void *slots[CARGO_SLOTS];
static sigjmp_buf timed_out;
static int silent[2];

static void jump(int number)
{
    siglongjmp(timed_out, 1);
}

static void block_then_trade(void)
{
    static unsigned turn;
    void *buffer = cold_buffer();
    if (sigsetjmp(timed_out, 1) == 0) {
        mask_signal(SIG_UNBLOCK, SIGALRM);
        CHECK(setitimer(ITIMER_REAL, &(struct itimerval){.it_value = {0, 10000}}, NULL) == 0);
        CHECK((turn++ % 2 ? poll(NULL, 0, -1) : read(silent[0], buffer, PAGE)) && !"returned");
    }
    for (int i = 0; i < 8; i++)
        cargo_trade(slots);
}

int main(void)
{
    CHECK(pipe(silent) == 0);
    mask_signal(SIG_BLOCK, SIGALRM);
    set_handler(SIGALRM, jump);
    cargo_load(slots);
    REPEAT_WHILE_CHURNING(block_then_trade);
    cargo_check(slots);
}
