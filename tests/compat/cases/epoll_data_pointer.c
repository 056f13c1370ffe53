// Keeps each connection's state only in epoll_event.data.ptr, as hand-written
// epoll servers commonly do.
#include "epoll.h"

int main(void)
{
    keep_blocks_in_epoll();
}
