// Allocates inside a dl_iterate_phdr callback, which holds the loader's lock, while
// another thread allocates and a third loads and unloads a library.
#include "case.h"
#include <link.h>

static int visit(struct dl_phdr_info *info, size_t size, void *unused)
{
    churn_with_locals(4 * KIB);
    usleep(100);
    return 0;
}

static void list_modules(void)
{
    dl_iterate_phdr(visit, NULL);
}

static void reload(void)
{
    void *library = dlopen("libresolv.so.2", RTLD_NOW);
    CHECK(library != NULL && dlclose(library) == 0);
}

int main(void)
{
    REPEAT_WHILE_CHURNING(list_modules, reload);
}
