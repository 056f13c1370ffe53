// Loads a plugin with RTLD_DEEPBIND, so that the plugin's malloc and free bind to
// libc's own, and passes blocks both ways.
#include "case.h"

int main(void)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s.so", program_invocation_name);
    void *library = dlopen(path, RTLD_NOW | RTLD_DEEPBIND);
    CHECK(library != NULL);
    void **(*wrap)(void *) = dlsym(library, "wrap");
    void (*discard)(void *) = dlsym(library, "discard");
    void **boxes[CANARIES];
    for (size_t i = 0; i < CANARIES; i++) {
        boxes[i] = wrap(stow(canary_new(i)));
        discard(strdup("made by libc, freed by the plugin"));
    }
    scrub();
    churn(LEAK_BYTES);
    for (size_t i = 0; i < CANARIES; i++) {
        CHECK_KEPT(canary_intact(unstow(*boxes[i]), i));
        free(boxes[i]);
    }
}
