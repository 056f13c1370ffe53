// Runs threads on stacks from posix_memalign, as programs ported from an RTOS do.
// The kernel writes signal frames, results and the exit notice into them.
#include "case.h"
#include <sys/utsname.h>

enum { STACK_BYTES = 256 * KIB };

static void *worker(void *unused)
{
    void *locals[4];
    plant_canaries(locals, COUNT(locals));
    for (int i = 0; i < 20; i++) {
        struct utsname name;
        CHECK(uname(&name) == 0);
        usleep(500);
    }
    check_canaries(locals, COUNT(locals));
    return NULL;
}

static void run_one_thread(void)
{
    void *stack;
    pthread_t thread;
    pthread_attr_t attributes;
    CHECK(posix_memalign(&stack, PAGE, STACK_BYTES) == 0 && pthread_attr_init(&attributes) == 0);
    CHECK(pthread_attr_setstack(&attributes, stack, STACK_BYTES) == 0);
    CHECK(pthread_create(&thread, &attributes, worker, NULL) == 0);
    join_thread(thread);
    free(stack);
}

int main(void)
{
    REPEAT_WHILE_CHURNING(run_one_thread, run_one_thread);
}
