// Trusts calloc to clear memory that was used before, as every hash table does.
// flags: -fno-builtin
#include "case.h"

enum { ROUNDS = 128 };

int main(void)
{
    for (size_t round = 0; round < ROUNDS; round++) {
        churn(LEAK_BYTES / ROUNDS);
        for (size_t id = 0; id < CANARIES; id++) {
            free(canary_new(id));
            void *block = calloc(1, canary_size(id));
            CHECK(block && is_filled(block, 0, canary_size(id)));
            free(block);
        }
    }
}
