// Keeps pointers only in pthread_setspecific values, as OpenSSL and GLib do. glibc
// stores the first 32 keys in the thread descriptor and the others on the heap.
#include "case.h"

static pthread_key_t keys[48];
static volatile int planted, released;

static NOINLINE void plant(void)
{
    for (size_t i = 0; i < COUNT(keys); i++)
        CHECK(pthread_setspecific(keys[i], stow(canary_new(i))) == 0);
}

static void check(void)
{
    for (size_t i = 0; i < COUNT(keys); i++)
        CHECK_KEPT(canary_intact(unstow(pthread_getspecific(keys[i])), i));
}

static void *worker(void *unused)
{
    plant();
    scrub();
    increment(&planted);
    wait_for(&released, 1);
    check();
    return NULL;
}

int main(void)
{
    for (size_t i = 0; i < COUNT(keys); i++)
        CHECK(pthread_key_create(&keys[i], NULL) == 0);
    pthread_t thread = start_thread(worker, NULL);
    plant();
    scrub();
    wait_for(&planted, 1);
    churn(LEAK_BYTES);
    increment(&released);
    join_thread(thread);
    check();
}
