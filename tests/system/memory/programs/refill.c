// refill ROUNDS
// Fills its heap with a list and frees it again, and leaks nothing.
#include "case.h"

int main(int argc, char **argv)
{
    CHECK(argc == 2);
    for (long rounds = strtol(argv[1], NULL, 10); rounds > 0; rounds--) {
        void **list = NULL;
        for (size_t bytes = 0; bytes < 100 * MIB; bytes += PAGE) {
            void **node = memset(allocate(PAGE), 1, PAGE);
            *node = list;
            list = node;
        }
        for (void **next; list; list = next) {
            next = *list;
            free(list);
        }
    }
}
