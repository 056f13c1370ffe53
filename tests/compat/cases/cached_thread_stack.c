// Starts threads in waves, as elastic thread pools do. Between waves only glibc's
// cache of old stacks points to their TLS vectors, which the next wave reuses.
// flags: -ldl
#include "case.h"

enum { WAVES = 4 };
static char *(*thread_scratch)(void);

static void *worker(void *unused)
{
    CHECK(is_filled(thread_scratch(), 0, PAGE));
    memset(thread_scratch(), 'w', PAGE);
    churn_with_locals(64 * KIB);
    CHECK(is_filled(thread_scratch(), 'w', PAGE));
    return NULL;
}

static NOINLINE void run_wave(void)
{
    pthread_t threads[4];
    for (size_t i = 0; i < COUNT(threads); i++)
        threads[i] = start_thread(worker, NULL);
    for (size_t i = 0; i < COUNT(threads); i++)
        join_thread(threads[i]);
}

int main(void)
{
    thread_scratch = dlsym(open_own_library(), "thread_scratch");
    run_wave();
    for (int wave = 0; wave < WAVES; wave++) {
        scrub();
        churn(LEAK_BYTES / WAVES);
        run_wave();
    }
}
