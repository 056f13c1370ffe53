// Keeps pointers only in a mapping that lies where a freed block was.
#include "case.h"
#include <sys/resource.h>

#define LIMIT (400 * MIB)

int main(void)
{
    CHECK(setrlimit(RLIMIT_AS, &(struct rlimit){LIMIT, LIMIT}) == 0);
    char *block = allocate(250 * MIB);
    void *hint = escape(block + 200 * MIB);
    free(block);
    CHECK(munmap(map_anonymous(250 * MIB, PROT_NONE, MAP_PRIVATE), 250 * MIB) == 0);
    void **cargo = mmap(hint, MIB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(cargo != MAP_FAILED);
    cargo_load(cargo);
    trade_while_churning(cargo);
}
