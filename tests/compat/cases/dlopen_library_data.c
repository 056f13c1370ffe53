// Keeps pointers only in the .data and .bss of a plugin that is loaded and unloaded
// while another thread allocates, as PAM, NSS and Apache's modules are.
// flags: -ldl
#include "case.h"

static void use_plugin(size_t churn_bytes)
{
    void *library = open_own_library();
    void **data = dlsym(library, "data_slots");
    void **bss = (void **)dlsym(library, "bss_slots") + 8000;
    plant_canaries(data, 4);
    plant_canaries(bss, 4);
    scrub();
    churn(churn_bytes);
    check_canaries(data, 4);
    check_canaries(bss, 4);
    CHECK(dlclose(library) == 0);
}

int main(void)
{
    use_plugin(LEAK_BYTES / 2);
    churner_start(LEAK_BYTES / 2);
    while (churner_running())
        use_plugin(0);
    churner_join();
}
