#include "tests/unit/support/harness.h"

#include "scan/os/guard.h"
#include "scan/os/hash.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>

static _Thread_local uint64_t random_state;

/* Newer compilers turn this check on. It needs TLS, which the collector's threads lack. */
const char *__asan_default_options(void)
{
    return "detect_stack_use_after_return=0";
}

int run_cases(const char *name, TCase *cases)
{
    Suite *suite = suite_create(name);
    suite_add_tcase(suite, cases);
    SRunner *runner = srunner_create(suite);
    srunner_run_all(runner, CK_NORMAL);
    bool passed = srunner_ntests_run(runner) > 0 && srunner_ntests_failed(runner) == 0;
    srunner_free(runner);
    return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}

void seed_random(int seed)
{
    random_state = (uint64_t)seed << 32;
}

uint64_t random_word(void)
{
    uint64_t word = random_state += UINT64_C(0x9e3779b97f4a7c15);
    for (int round = 0; round < 2; round++)
        word = (word ^ word >> 31) * UINT64_C(0xbf58476d1ce4e5b9);
    return word ^ word >> 31;
}

size_t random_below(size_t bound)
{
    return random_word() % bound;
}

size_t random_size(unsigned bits)
{
    return 1 + random_below((size_t)2 << random_below(bits));
}

struct gl_range map_pages(size_t count)
{
    void *pages = mmap(NULL, count * GL_PAGE, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    require(pages != MAP_FAILED);
    return (struct gl_range){(uintptr_t)pages, (uintptr_t)pages + count * GL_PAGE};
}

void protect_page(uintptr_t page, int protection)
{
    require(mprotect((void *)page, GL_PAGE, protection) == 0);
}

void deny_memory(bool denied)
{
    struct rlimit limit;
    require(getrlimit(RLIMIT_AS, &limit) == 0);
    limit.rlim_cur = denied ? 0 : limit.rlim_max;
    require(setrlimit(RLIMIT_AS, &limit) == 0);
}

static void on_fault(int number, siginfo_t *info, void *context)
{
    (void)info;
    if (!gl_guard_catch(context))
        signal(number, SIG_DFL);
}

void catch_faults(void)
{
    struct sigaction action = {.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO};
    require(sigaction(SIGSEGV, &action, NULL) == 0 && sigaction(SIGBUS, &action, NULL) == 0);
}
