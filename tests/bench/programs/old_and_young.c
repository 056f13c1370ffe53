// old_and_young OLD_MIB SECONDS [LEAK_MIB_PER_S]
// Holds OLD_MIB of rarely written records and leaks short-lived blocks at a steady rate, like a
// daemon with a large cache and a trickle of leaks. Prints the rate that it reached, and the CPU
// time that its own thread and the others took meanwhile.
#include "case.h"

enum { CHAIN = 16, RECENT = 1024, LEAKS_PER_OLD_WRITE = 4096 };

struct record {
    struct record *next;
    void *note;
    size_t serial;
    char filling[96];
};

static void *volatile recent[RECENT];

static double cpu_s(clockid_t clock)
{
    struct timespec used;
    clock_gettime(clock, &used);
    return (double)used.tv_sec + (double)used.tv_nsec / 1e9;
}

int main(int argc, char **argv)
{
    CHECK(argc >= 3);
    size_t chains = strtoul(argv[1], NULL, 10) * MIB / 128 / CHAIN;
    double duration_ms = strtod(argv[2], NULL) * 1e3;
    double bytes_per_ms = (argc > 3 ? strtod(argv[3], NULL) : 200) * MIB / 1e3;
    struct record **table = allocate_zeroed(chains * sizeof(void *));
    for (size_t i = 0; i < chains * CHAIN; i++) {
        struct record *record = allocate(sizeof *record);
        *record = (struct record){.next = table[i / CHAIN], .serial = i};
        table[i / CHAIN] = record;
    }

    double start_ms = now_ms(), leaked = 0;
    double own_s = cpu_s(CLOCK_THREAD_CPUTIME_ID), all_s = cpu_s(CLOCK_PROCESS_CPUTIME_ID);
    for (size_t turn = 0; now_ms() - start_ms < duration_ms;) {
        if (leaked > (now_ms() - start_ms) * bytes_per_ms) {
            usleep(1000);
            continue;
        }
        for (size_t i = 0; i < LEAKS_PER_OLD_WRITE; i++, turn++) {
            size_t size = 16 + hash(turn) % 240;
            recent[turn % RECENT] = memset(allocate(size), 'y', size);
            leaked += (double)size;
        }
        table[hash(turn) % chains]->note = canary_new(0);
    }
    double elapsed_s = (now_ms() - start_ms) / 1e3;
    own_s = cpu_s(CLOCK_THREAD_CPUTIME_ID) - own_s;
    all_s = cpu_s(CLOCK_PROCESS_CPUTIME_ID) - all_s;

    for (size_t i = 0; i < chains; i++) {
        CHECK(table[i]->serial == (i + 1) * CHAIN - 1);
        CHECK(table[i]->note == NULL || canary_intact(table[i]->note, 0));
    }
    printf("{\"leaked_mib_per_s\": %.0f, \"own_cpu_s\": %.3f, \"other_cpu_s\": %.3f}\n",
           leaked / MIB / elapsed_s, own_s, all_s - own_s);
}
