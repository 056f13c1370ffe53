// Keeps a colour or a type tag in the low bits of each pointer, as red-black trees and Lisp
// systems do, even where the block is smaller than the tag.
#include "case.h"

enum { TAGS = 16 };
static uintptr_t tagged[TAGS * CANARIES], tiny[8];

static NOINLINE void plant(void)
{
    for (size_t i = 0; i < COUNT(tagged); i++)
        tagged[i] = (uintptr_t)stow((char *)canary_new(i) + i / CANARIES);
    for (size_t i = 0; i < COUNT(tiny); i++)
        tiny[i] = (uintptr_t)stow((char *)memset(allocate(1), 'a', 1) + i);
}

int main(void)
{
    plant();
    scrub();
    churn(LEAK_BYTES);
    for (size_t i = 0; i < 100000; i++)
        escape(memset(allocate(1), 'b', 1));
    for (size_t i = 0; i < COUNT(tagged); i++)
        CHECK_KEPT(canary_intact((char *)unstow((void *)tagged[i]) - i / CANARIES, i));
    for (size_t i = 0; i < COUNT(tiny); i++)
        CHECK_KEPT(*((char *)unstow((void *)tiny[i]) - i) == 'a');
}
