// Confines itself to an empty directory, where there is no /proc or /dev, before it
// starts work, as vsftpd and OpenSSH's privilege separation do.
#include "case.h"

int main(void)
{
    char jail[] = "jailXXXXXX";
    void *locals[CANARIES];
    CHECK(mkdtemp(jail) != NULL);
    if (chroot(jail) != 0) {
        rmdir(jail);
        skip("chroot is not permitted");
    }
    CHECK(chdir("/") == 0);
    plant_canaries(locals, CANARIES);
    churner_start(LEAK_BYTES / 2);
    churn(LEAK_BYTES / 2);
    churner_join();
    check_canaries(locals, CANARIES);
}
