// deepbind NAME...
// Prints those of the functions for which a plugin with RTLD_DEEPBIND would bypass the preload.
#include "case.h"

int main(int argc, char **argv)
{
    void *libc = dlopen("libc.so.6", RTLD_NOW | RTLD_DEEPBIND);
    CHECK(libc != NULL);
    for (int i = 1; i < argc; i++) {
        void *first_version = dlvsym(libc, argv[i], "GLIBC_2.11"), *ours = dlsym(NULL, argv[i]);
        if (dlsym(libc, argv[i]) != ours || (first_version && first_version != ours))
            puts(argv[i]);
    }
}
