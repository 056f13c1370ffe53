/* Plants a leak in a server that it is preloaded into. */
// flags: -shared -fPIC
#include "scenes.h"

#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

int accept4(int fd, __SOCKADDR_ARG peer, socklen_t *length, int flags)
{
    int accepted = (int)syscall(SYS_accept4, fd, peer.__sockaddr__, length, flags);
    if (accepted >= 0)
        lose(malloc(777)); /* the leak */
    return accepted;
}
