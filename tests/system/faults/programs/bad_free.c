// bad_free MISTAKE
// Prints an address and frees it wrongly, then checks that the heap is none the worse.
// flags: -fno-builtin
#include "case.h"

static void *live[4 * CANARIES];

static void *free_it(void *block)
{
    free(block);
    return NULL;
}

static void *freed(size_t size, bool by_thread)
{
    void *block = allocate(size);
    if (by_thread)
        join_thread(start_thread(free_it, escape(block)));
    else
        free(escape(block));
    return block;
}

static void *wrong_address(const char *mistake, char *local)
{
    static _Alignas(16) char global[64];
    if (strcmp(mistake, "double") == 0)
        return freed(48, false);
    if (strcmp(mistake, "double-large") == 0)
        return freed(4 * MIB, false);
    if (strcmp(mistake, "double-across-threads") == 0)
        return freed(48, true);
    if (strcmp(mistake, "interior") == 0)
        return (char *)live[2] + 16;
    if (strcmp(mistake, "interior-large") == 0)
        return (char *)live[7] + 2 * PAGE;
    if (strcmp(mistake, "global") == 0)
        return global + 16;
    if (strcmp(mistake, "stack") == 0)
        return local + 16;
    CHECK(strcmp(mistake, "unmapped") == 0);
    return (void *)(16 * PAGE);
}

int main(int argc, char **argv)
{
    static void *fresh[16 * CANARIES];
    _Alignas(16) char local[64] = {0};
    CHECK(argc == 2 && printf("freeing\n") > 0); // stdio's buffer must not take the freed slot
    plant_canaries(live, COUNT(live));
    void *address = wrong_address(argv[1], local);
    printf("%p\n", address);
    free(escape(address));

    plant_canaries(fresh, COUNT(fresh)); // a slot handed out twice would lose its first canary
    churn(32 * MIB);
    check_canaries(live, COUNT(live));
    check_canaries(fresh, COUNT(fresh));
}
