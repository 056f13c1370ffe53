// Uses the array, aligned, nothrow and sized forms of new and delete, the standard
// containers, and new_handler and bad_alloc, as any large C++ program does.
#include "case.h"
#include <map>
#include <new>
#include <string>

struct alignas(256) Aligned {
    char bytes[256];
};

static volatile size_t huge = SIZE_MAX / 4;
static int handler_calls;

static bool throws_bad_alloc()
{
    std::set_new_handler([] {
        handler_calls++;
        std::set_new_handler(nullptr);
    });
    try {
        escape(new char[huge]);
    } catch (const std::bad_alloc &) {
        return handler_calls == 1;
    }
    return false;
}

int main()
{
    std::map<int, std::string> names;
    for (int i = 0; i < 10000; i++)
        names[i] = std::string(40, 'a' + i % 26);
    auto *strings = new std::string[3]{names[0], names[1], names[2]}; // points past a length cookie
    auto *aligned = static_cast<Aligned *>(canary_fill(new Aligned, 3));
    void *sized = canary_fill(operator new(canary_size(4), std::nothrow), 4);
    CHECK(reinterpret_cast<uintptr_t>(aligned) % 256 == 0);
    CHECK(escape(new (std::nothrow) char[huge]) == nullptr && throws_bad_alloc());
    churn(LEAK_BYTES);
    for (const auto &[number, name] : names)
        CHECK(name == std::string(40, 'a' + number % 26));
    CHECK(strings[2] == names[2] && canary_intact(aligned, 3) && canary_intact(sized, 4));
    delete[] strings;
    delete aligned;
    operator delete(sized, canary_size(4));
}
