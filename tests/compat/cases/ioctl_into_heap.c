// Has ioctl store its results in the heap, directly and through a pointer inside the argument,
// as programs that list network interfaces do.
#include "case.h"
#include <net/if.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

static int ends[2], inet;

static void query(void)
{
    int *waiting = cold_buffer();
    CHECK(ioctl(ends[0], FIONREAD, waiting) == 0 && *waiting == 5);

    struct ifconf list = {.ifc_len = PAGE, .ifc_buf = cold_buffer()};
    CHECK(ioctl(inet, SIOCGIFCONF, &list) == 0);
    CHECK(list.ifc_len == 0 || list.ifc_req[0].ifr_addr.sa_family == AF_INET);
}

int main(void)
{
    inet = socket(AF_INET, SOCK_DGRAM, 0);
    CHECK(inet >= 0 && pipe(ends) == 0 && write(ends[1], "hello", 5) == 5);
    REPEAT_WHILE_CHURNING(query);
}
