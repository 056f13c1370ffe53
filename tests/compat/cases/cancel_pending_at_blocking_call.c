// A thread that has been cancelled starts to unwind inside read(), which it never gets to make. The
// unwinder may allocate, as it does for the frames that a JIT compiler has registered. Here its
// search for a module does.
// flags: -rdynamic
#include "case.h"

static __thread bool unwinding;
static volatile int cancelled, searches;

static void work_once(void)
{
    if (!unwinding)
        return;
    unwinding = false;
    churn_with_locals(LEAK_BYTES);
    increment(&searches);
}

// libgcc calls one or the other.
int dl_iterate_phdr(void *visit, void *context)
{
    work_once();
    return ((int (*)(void *, void *))dlsym(RTLD_NEXT, __func__))(visit, context);
}

int search(void *address, void *result) __asm__("_dl_find_object");
int search(void *address, void *result)
{
    work_once();
    return ((int (*)(void *, void *))dlsym(RTLD_NEXT, "_dl_find_object"))(address, result);
}

static void *read_when_cancelled(void *unused)
{
    int ends[2];
    CHECK(pipe(ends) == 0);
    while (!cancelled)
        sched_yield();
    unwinding = true;
    return (void *)read(ends[0], ends, 1);
}

int main(void)
{
    pthread_t thread = start_thread(read_when_cancelled, NULL);
    CHECK(pthread_cancel(thread) == 0);
    increment(&cancelled);
    CHECK(join_thread(thread) == PTHREAD_CANCELED && searches == 1);
}
