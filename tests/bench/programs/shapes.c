/* Programs of shapes that are hard on a collector.
 *
 *   shapes pool THREADS     each thread uses 64 small blocks once; nothing leaks
 *   shapes fill MIB         the heap grows by blocks that stay live; nothing leaks
 *   shapes mappings COUNT   written pages with a guard page each
 *   shapes idle THREADS     threads that wait
 *   shapes shared MIB       one shared mapping, all of it written
 *
 * The last three then leak 256 MiB. */
#include "case.h"

#include <poll.h>

static pthread_barrier_t all;

static pthread_t start_small_thread(void *(*body)(void *))
{
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 256 * KIB);
    CHECK(pthread_create(&thread, &attributes, body, NULL) == 0);
    return thread;
}

static void *warm_up(void *unused)
{
    for (size_t i = 0; i < 64; i++)
        free(allocate_zeroed(16 + hash(i) % (16U << i % 12)));
    pthread_barrier_wait(&all);
    return unused;
}

static void pool(size_t count)
{
    pthread_t *threads = allocate(count * sizeof *threads);
    pthread_barrier_init(&all, NULL, count);
    for (size_t i = 0; i < count; i++)
        threads[i] = start_small_thread(warm_up);
    for (size_t i = 0; i < count; i++)
        join_thread(threads[i]);
    free(threads);
}

static void fill(size_t mib)
{
    static void *volatile newest;
    for (size_t bytes = 0, i = 0; bytes < mib * MIB; i++) {
        size_t size = 24 + hash(i) % 1000;
        void **block = memset(allocate(size), 'x', size);
        *block = newest;
        newest = block;
        bytes += size;
    }
}

static void mappings(size_t count)
{
    while (count--) {
        char *pages = map_anonymous(2 * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE);
        pages[0] = 1;
        CHECK(mprotect(pages + PAGE, PAGE, PROT_NONE) == 0);
    }
    churn(LEAK_BYTES);
}

static void *wait_for_good(void *unused)
{
    for (;;)
        poll(NULL, 0, -1);
    return unused;
}

static void idle(size_t count)
{
    while (count--)
        start_small_thread(wait_for_good);
    churn(LEAK_BYTES);
}

static void shared(size_t mib)
{
    escape(memset(map_anonymous(mib * MIB, PROT_READ | PROT_WRITE, MAP_SHARED), 'x', mib * MIB));
    churn(LEAK_BYTES);
}

int main(int argc, char **argv)
{
    const struct {
        const char *name;
        void (*run)(size_t size);
    } shapes[] = {
        {"pool", pool}, {"fill", fill}, {"mappings", mappings}, {"idle", idle}, {"shared", shared}};
    for (size_t i = 0; argc == 3 && i < COUNT(shapes); i++) {
        if (strcmp(argv[1], shapes[i].name) == 0) {
            shapes[i].run(strtoul(argv[2], NULL, 10));
            return puts("{}") < 0;
        }
    }
    fputs("usage: shapes pool|fill|mappings|idle|shared SIZE\n", stderr);
    return 2;
}
