// Unloads a plugin whose destructor cancels and joins its worker, with the loader's lock held.
// flags: -ldl
#include "case.h"

int main(void)
{
    void *library = open_own_library();
    int (*start_worker)(void) = (int (*)(void))dlsym(library, "start_worker");
    CHECK(start_worker && start_worker() == 0);
    churn_with_locals(LEAK_BYTES);
    CHECK(dlclose(library) == 0);
}
