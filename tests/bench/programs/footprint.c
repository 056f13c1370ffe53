// footprint pool|idle|trim SCALE
// Prints the resident memory of a program that holds little: once SCALE threads have each used 64
// blocks, a while after SCALE threads have used every size heavily, or after it has freed all but
// one in 64 of SCALE MiB of blocks and called malloc_trim.
#include "case.h"

static pthread_barrier_t barrier;

static double resident_mib(void)
{
    char line[256];
    FILE *file = fopen("/proc/self/statm", "r");
    CHECK(file && fgets(line, sizeof line, file) && fclose(file) == 0);
    return strtod(strchr(line, ' '), NULL) * PAGE / MIB;
}

static void *use_blocks(void *count)
{
    void *window[64] = {NULL};
    size_t kept = (size_t)count > COUNT(window) ? COUNT(window) : 1;
    for (size_t i = 0; i < (size_t)count + kept; i++) {
        free(window[i % kept]);
        size_t size = 16 + hash(i) % ((size_t)16 << i % 12);
        window[i % kept] = i < (size_t)count ? allocate_zeroed(size) : NULL;
    }
    pthread_barrier_wait(&barrier);
    pause();
    return NULL;
}

static void run_threads(size_t threads, size_t blocks)
{
    CHECK(pthread_barrier_init(&barrier, NULL, (unsigned)threads + 1) == 0);
    for (size_t i = 0; i < threads; i++)
        start_thread(use_blocks, (void *)blocks);
    pthread_barrier_wait(&barrier);
}

static void thin_out(size_t mib)
{
    size_t count = mib * KIB;
    void **blocks = allocate(count * sizeof *blocks);
    for (size_t i = 0; i < count; i++)
        blocks[i] = memset(allocate(1000), 'x', 1000);
    for (size_t i = 0; i < count; i++)
        if (hash(i) % 64)
            free(blocks[i]);
    malloc_trim(0);
    static void *volatile survivors;
    survivors = blocks;
    CHECK(survivors != NULL);
}

int main(int argc, char **argv)
{
    CHECK(argc == 3);
    size_t scale = strtoul(argv[2], NULL, 10);
    if (strcmp(argv[1], "pool") == 0) {
        run_threads(scale, 64);
    } else if (strcmp(argv[1], "idle") == 0) {
        run_threads(scale, 20000);
        sleep(5);
    } else {
        CHECK(strcmp(argv[1], "trim") == 0);
        thin_out(scale);
    }
    printf("{\"resident_mib\": %.1f}\n", resident_mib());
}
