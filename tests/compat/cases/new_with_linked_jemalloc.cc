// Leaks through new, in a program linked with libjemalloc, which has its own operators.
// flags: -Wl,--no-as-needed -l:libjemalloc.so.2
#include "case.h"

int main()
{
    for (size_t total = 0; total < LEAK_BYTES; total += KIB)
        escape(memset(escape(new char[KIB]), 0xdb, KIB));
}
