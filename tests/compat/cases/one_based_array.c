// Keeps malloc(n) - 1 so that indices start at one, as code in the style of
// Numerical Recipes and Fortran translated by f2c does.
#include "case.h"

static double *vectors[4 * CANARIES];

static NOINLINE void plant(void)
{
    for (size_t i = 0; i < COUNT(vectors); i++) {
        canary_new(i); // a spacer, so that no pointer lands in the previous vector
        vectors[i] = stow((double *)canary_new(i) - 1);
    }
}

int main(void)
{
    plant();
    scrub();
    churn(LEAK_BYTES);
    for (size_t i = 0; i < COUNT(vectors); i++)
        CHECK_KEPT(canary_intact((double *)unstow(vectors[i]) + 1, i));
}
