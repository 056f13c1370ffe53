// A worker that has dropped root sleeps while another thread leaks. From glibc 2.41 on, all
// cancellable calls share one stub, so the code before `syscall` does not name the call.
#include "case.h"
#include <poll.h>

static void step(void)
{
    CHECK(poll(NULL, 0, 20) == 0 && usleep(20000) == 0);
}

int main(void)
{
    if (setgid(65534) != 0 || setuid(65534) != 0)
        skip("needs root");
    REPEAT_WHILE_CHURNING(step);
}
