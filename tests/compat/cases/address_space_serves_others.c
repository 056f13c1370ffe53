// Under `ulimit -v`, frees a large block and then needs its addresses for sbrk, shmat and dlopen.
#include "case.h"
#include <sys/resource.h>
#include <sys/shm.h>

#define LIMIT (400 * MIB)
#define LARGE (250 * MIB)

static void use_and_free(void)
{
    free(escape(memset(allocate(LARGE), 1, PAGE)));
}

int main(void)
{
    CHECK(setrlimit(RLIMIT_AS, &(struct rlimit){LIMIT, LIMIT}) == 0);
    use_and_free();
    CHECK(sbrk(LARGE) != (void *)-1 && sbrk(-(intptr_t)LARGE) != (void *)-1);

    use_and_free();
    int id = shmget(IPC_PRIVATE, LARGE, 0600);
    void *segment = shmat(id, NULL, 0);
    CHECK(shmctl(id, IPC_RMID, NULL) == 0 && segment != (void *)-1 && shmdt(segment) == 0);

    use_and_free();
    CHECK(dlclose(open_own_library()) == 0);
    churn(LEAK_BYTES / 8);
}
