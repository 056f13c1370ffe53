// Writes once to 1,500 pages that have a guard page each, as small stacks or secrets do.
#include "cpu_budget.h"

int main(void)
{
    for (size_t i = 0; i < 1500; i++) {
        char *pages = map_anonymous(2 * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE);
        pages[0] = 1;
        CHECK(mprotect(pages + PAGE, PAGE, PROT_NONE) == 0);
    }
    churn(LEAK_BYTES);
    check_cpu_time_below(3);
}
