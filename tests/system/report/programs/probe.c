/* Prints its modules and one stack, as material for a raw report. */
#include <execinfo.h>
#include <link.h>
#include <stdio.h>

struct {
    long requests;
    void *cache;
} g_server;

static int print_module(struct dl_phdr_info *module, size_t size, void *unused)
{
    (void)size, (void)unused;
    ElfW(Addr) start = UINTPTR_MAX, end = 0;
    for (int i = 0; i < module->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &module->dlpi_phdr[i];
        if (segment->p_type != PT_LOAD)
            continue;
        start = segment->p_vaddr < start ? segment->p_vaddr : start;
        end = segment->p_vaddr + segment->p_memsz;
    }
    printf("%lu %lu %lu\n", module->dlpi_addr + start, module->dlpi_addr + end, module->dlpi_addr);
    return 1; /* the executable comes first, and is enough */
}

#ifdef __cplusplus
namespace store
{
#endif

static __attribute__((noinline)) int capture(void)
{
    void *stack[3];
    int depth = backtrace(stack, 3); /* capture */
    for (int i = 0; i < depth; i++)
        printf("%lu ", (unsigned long)stack[i]);
    return depth;
}

static inline __attribute__((always_inline)) int inner(void)
{
    return capture() + 1; /* inner */
}

__attribute__((noinline)) int outer(int bonus)
{
    return inner() * bonus; /* outer */
}

#ifdef __cplusplus
}
using store::outer;
#endif

int main(int argc, char **argv)
{
    (void)argv;
    dl_iterate_phdr(print_module, NULL);
    printf("%lu\n", (unsigned long)&g_server);
    g_server.requests = outer(argc); /* main */
    return 0;
}
