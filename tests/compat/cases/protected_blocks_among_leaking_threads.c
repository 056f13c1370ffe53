// Keeps many live blocks inaccessible while several threads leak. Those that help to mark cannot
// read the blocks, and marking has to end all the same.
#include "case.h"

enum { VAULTS = 64, VAULT_BYTES = 64 << 10, THREADS = 4 };
static void *vaults[VAULTS];

static void *leak(void *unused)
{
    churn(LEAK_BYTES / THREADS);
    return unused;
}

int main(void)
{
    pthread_t threads[THREADS];
    for (size_t i = 0; i < VAULTS; i++) {
        CHECK(posix_memalign(&vaults[i], PAGE, VAULT_BYTES) == 0);
        plant_canaries(memset(vaults[i], 1, VAULT_BYTES), 2);
        CHECK(mprotect(vaults[i], VAULT_BYTES, PROT_NONE) == 0);
    }
    for (size_t i = 0; i < THREADS; i++)
        threads[i] = start_thread(leak, NULL);
    for (size_t i = 0; i < THREADS; i++)
        join_thread(threads[i]);
    for (size_t i = 0; i < VAULTS; i++) {
        CHECK(mprotect(vaults[i], VAULT_BYTES, PROT_READ | PROT_WRITE) == 0);
        check_canaries(vaults[i], 2);
    }
}
