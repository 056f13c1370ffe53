// Looks up malloc and free in libc itself and mixes them with the ordinary ones, as foreign
// function interfaces such as ctypes.CDLL("libc.so.6") do.
// flags: -ldl -fno-builtin
#include "case.h"

int main(void)
{
    void *libc = dlopen("libc.so.6", RTLD_NOW);
    CHECK(libc != NULL);
    void *(*libc_malloc)(size_t) = dlsym(libc, "malloc");
    void *(*libc_realloc)(void *, size_t) = dlsym(libc, "realloc");
    void (*libc_free)(void *) = dlsym(libc, "free");

    void **slots = libc_malloc(CANARIES * sizeof *slots);
    plant_canaries(slots, CANARIES);
    scrub();
    for (size_t id = 0; id < 256; id++) {
        libc_free(strdup("allocated inside libc"));
        void *theirs = realloc(canary_fill(libc_malloc(canary_size(id)), id), 2 * canary_size(id));
        void *ours = libc_realloc(canary_new(id), 2 * canary_size(id));
        churn(LEAK_BYTES / 256);
        CHECK(canary_intact(theirs, id) && canary_intact(ours, id));
        free(theirs);
        libc_free(ours);
    }
    check_canaries(slots, CANARIES);
}
