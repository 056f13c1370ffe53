// fontconfig links a pattern to its elements, and a charset to its leaves, by the difference of two
// addresses. Anything that draws text through cairo, pango, Qt or Xft holds such patterns.
// flags: -lfontconfig
#include "case.h"
#include <fontconfig/fontconfig.h>

static FcPattern *patterns[64];

static NOINLINE void build(void)
{
    for (size_t i = 0; i < COUNT(patterns); i++) {
        CHECK((patterns[i] = FcPatternCreate()) != NULL);
        CHECK(FcPatternAddInteger(patterns[i], FC_INDEX, i));
    }
}

int main(void)
{
    build();
    scrub();
    churn(LEAK_BYTES);
    for (size_t i = 0; i < COUNT(patterns); i++) {
        int index = -1;
        CHECK(FcPatternGetInteger(patterns[i], FC_INDEX, 0, &index) == FcResultMatch);
        CHECK(index == (int)i);
    }
}
