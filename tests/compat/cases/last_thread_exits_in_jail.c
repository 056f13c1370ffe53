// In a chroot, the only thread ends by the exit system call. That ends the process.
#include "sandbox.h"

int main(void)
{
    enter_jail();
    churn_with_locals(LEAK_BYTES);
    syscall(SYS_exit, 0);
}
