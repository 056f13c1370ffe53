// Replaces the plain operators alone, with blocks that no allocator would take for its own.
#include <cstdlib>
#include <new>

#pragma GCC diagnostic ignored "-Wsized-deallocation"

enum { HEADER = 16 };
int news, deletes;

void *operator new(std::size_t size)
{
    char *block = static_cast<char *>(std::malloc(HEADER + size));
    if (!block)
        throw std::bad_alloc();
    news++;
    return block + HEADER;
}

void operator delete(void *block) noexcept
{
    deletes++;
    std::free(static_cast<char *>(block) - HEADER);
}
