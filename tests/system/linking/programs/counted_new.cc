// Exits 0 if the array, nothrow and sized forms all reach the operators of counting_new.cc.
#include <cstdint>
#include <new>

extern int news, deletes;

int main()
{
    const int old_news = news, old_deletes = deletes;
    operator delete(operator new(8));
    operator delete(operator new(8), 8);
    operator delete(operator new(8, std::nothrow), std::nothrow);
    operator delete[](operator new[](8));
    operator delete[](operator new[](8), 8);
    operator delete[](operator new[](8, std::nothrow), std::nothrow);
    if (operator new[](SIZE_MAX / 4, std::nothrow))
        return 2;
    return news - old_news != 6 || deletes - old_deletes != 6;
}
