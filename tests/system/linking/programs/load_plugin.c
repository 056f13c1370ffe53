// Loads a library, calls its main if it has one, and goes on with threads and a child.
// Usage: load_plugin LIBRARY [global]
// flags: -ldl
#include "case.h"

static void *work(void *unused)
{
    for (int i = 0; i < 10000; i++)
        free(allocate(1000));
    return NULL;
}

int main(int argc, char **argv)
{
    void *before = allocate(100);
    void *library = dlopen(argv[1], RTLD_NOW | (argc > 2 ? RTLD_GLOBAL : RTLD_LOCAL));
    CHECK(library != NULL);
    int (*plugin_main)(void) = dlsym(library, "main");
    CHECK(!plugin_main || plugin_main() == 0);
    void (*plugin_free)(void *) = dlsym(library, "free");
    plugin_free(before);
    join_thread(start_thread(work, NULL));
    CHECK(dlclose(library) == 0);
    pid_t child = fork();
    work(NULL);
    CHECK(child == 0 || wait_status(child) == 0);
}
