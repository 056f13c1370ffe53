// Throws through hundreds of frames that own memory while another thread allocates,
// as recursive-descent parsers and GDB do. The unwinder takes the loader's lock.
#include "case.h"
#include <stdexcept>
#include <string>

struct Frame {
    size_t id;
    void *canary = canary_new(id);
    ~Frame()
    {
        CHECK(canary_intact(canary, id));
        free(canary);
    }
};

static NOINLINE void descend(int depth)
{
    Frame frame{small_id(depth)};
    if (depth == 0)
        throw std::runtime_error(std::string(100, 'e'));
    if (depth > 0)
        descend(depth - 1);
}

static void parse()
{
    try {
        descend(300);
        CHECK(false);
    } catch (const std::runtime_error &error) {
        CHECK(error.what() == std::string(100, 'e'));
    }
}

int main()
{
    REPEAT_WHILE_CHURNING(parse, parse);
}
