// Recovers from running into its stack's guard page with a SIGSEGV handler on an
// alternate stack, as Ruby, OCaml and users of GNU libsigsegv do.
#include "case.h"
#include <setjmp.h>

static sigjmp_buf recovery;
static volatile bool recursing;

static void on_overflow(int number)
{
    CHECK(recursing);
    siglongjmp(recovery, 1);
}

static NOINLINE void recurse(void)
{
    char frame[512];
    if (recursing)
        recurse();
    escape(frame);
}

static void *interpreter(void *unused)
{
    static char alternate[128 * KIB];
    CHECK(sigaltstack(&(stack_t){.ss_sp = alternate, .ss_size = sizeof alternate}, NULL) == 0);
    do {
        memset(cold_buffer(), 'i', PAGE);
        if (sigsetjmp(recovery, 1) == 0) {
            recursing = true;
            recurse();
        }
        recursing = false;
    } while (churner_running());
    return NULL;
}

int main(void)
{
    pthread_t thread;
    pthread_attr_t small;
    CHECK(sigaction(SIGSEGV, &(struct sigaction){.sa_handler = on_overflow, .sa_flags = SA_ONSTACK},
                    NULL) == 0);
    CHECK(pthread_attr_init(&small) == 0 && pthread_attr_setstacksize(&small, 256 * KIB) == 0);
    churner_start(LEAK_BYTES);
    CHECK(pthread_create(&thread, &small, interpreter, NULL) == 0);
    join_thread(thread);
    churner_join();
}
