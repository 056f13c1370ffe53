// Allocates before any library's constructor has run, in constructors and in
// destructors, as C++ programs with large static registries (LLVM, protobuf) do.
#include "case.h"

static void *earliest, *early[CANARIES];

static void before_libraries(void)
{
    earliest = canary_new(2);
}

__attribute__((section(".preinit_array"),
               used)) static void (*const preinit)(void) = before_libraries;

static __attribute__((constructor)) void before_main(void)
{
    plant_canaries(early, CANARIES);
    churn_with_locals(LEAK_BYTES / 2);
}

static __attribute__((destructor)) void after_main(void)
{
    churn_with_locals(LEAK_BYTES / 2);
    check_canaries(early, CANARIES);
    CHECK(canary_intact(earliest, 2));
    free(earliest);
}

int main(void)
{
}
