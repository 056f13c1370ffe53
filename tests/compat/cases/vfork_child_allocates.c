// The child of vfork allocates before exec, as the JDK's does when it lists its descriptors.
#include "case.h"

int main(void)
{
    pid_t child = vfork();
    if (child == 0) {
        churn(16 * MIB);
        execl("/bin/true", "true", (char *)NULL);
        _exit(1);
    }
    CHECK(wait_status(child) == 0);
    churn_with_locals(LEAK_BYTES);
}
