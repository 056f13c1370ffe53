// Confines itself to an empty directory, where there is no /proc or /dev, before it
// starts work, as vsftpd and OpenSSH's privilege separation do.
#include "sandbox.h"

int main(void)
{
    void *locals[CANARIES];
    enter_jail();
    plant_canaries(locals, CANARIES);
    churner_start(LEAK_BYTES / 2);
    churn(LEAK_BYTES / 2);
    churner_join();
    check_canaries(locals, CANARIES);
}
