// Packed records lie across the borders of an arena's parts, which the kernel lists separately.
#include "case.h"

enum { BORDERS = 7 };

static char *arena;

static char *place(size_t border)
{
    return arena + (border + 1) * PAGE - (border + 1);
}

static NOINLINE void plant(void)
{
    for (size_t i = 0; i < BORDERS; i++)
        memcpy(place(i), &(void *){stow(canary_new(i))}, sizeof(void *));
}

int main(void)
{
    arena = map_anonymous((BORDERS + 1) * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE);
    plant();
    for (size_t page = 0; page <= BORDERS; page += 2)
        CHECK(mprotect(arena + page * PAGE, PAGE, PROT_READ) == 0);
    scrub();
    churn(LEAK_BYTES);
    void *slots[BORDERS];
    for (size_t i = 0; i < BORDERS; i++)
        memcpy(&slots[i], place(i), sizeof(void *));
    check_canaries(slots, BORDERS);
}
