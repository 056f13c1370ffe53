// Closes what it inherited with CLOSE_RANGE_UNSHARE, and goes on with a new descriptor table.
#include "epoll.h"

int main(void)
{
    int ends[2];
    char byte;
    CHECK(pipe2(ends, O_NONBLOCK) == 0);
    churn(32 * MIB);
    if (close_range((unsigned)ends[1], ~0U, CLOSE_RANGE_UNSHARE) != 0)
        skip("no close_range");
    CHECK(read(ends[0], &byte, 1) == 0);
    keep_blocks_in_epoll();
}
