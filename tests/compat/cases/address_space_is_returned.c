// Under `ulimit -v`, frees large blocks and then needs their addresses for other things.
#include "case.h"
#include <sys/resource.h>

#define LIMIT (400 * MIB)

static void *idle(void *unused)
{
    return unused;
}

static void use_and_free(size_t size)
{
    free(escape(memset(allocate(size), 1, PAGE)));
}

int main(void)
{
    CHECK(setrlimit(RLIMIT_AS, &(struct rlimit){LIMIT, LIMIT}) == 0);
    void *first = allocate(200 * MIB), *slots[CANARIES];
    plant_canaries(slots, CANARIES);
    void *behind = allocate(8 * MIB);
    free(first);
    use_and_free(250 * MIB);
    CHECK(munmap(map_anonymous(250 * MIB, PROT_READ | PROT_WRITE, MAP_PRIVATE), 250 * MIB) == 0);

    use_and_free(250 * MIB);
    pthread_attr_t attributes;
    pthread_t thread;
    CHECK(pthread_attr_init(&attributes) == 0);
    CHECK(pthread_attr_setstacksize(&attributes, 200 * MIB) == 0);
    CHECK(pthread_create(&thread, &attributes, idle, NULL) == 0);
    join_thread(thread);

    free(behind);
    static void *cargo[CARGO_SLOTS];
    cargo_load(cargo);
    trade_while_churning(cargo);
    check_canaries(slots, CANARIES);
}
