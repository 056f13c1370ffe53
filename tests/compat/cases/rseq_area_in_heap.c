// Replaces glibc's rseq area with one in the heap, which the kernel writes on every preemption.
#include "case.h"
#include <sys/rseq.h>
#include <sys/syscall.h>

enum { AREA_BYTES = 32 };

static void nap(void)
{
    usleep(100);
}

int main(void)
{
    char *glibcs = (char *)__builtin_thread_pointer() + __rseq_offset;
    if (!__rseq_size || syscall(SYS_rseq, glibcs, AREA_BYTES, RSEQ_FLAG_UNREGISTER, RSEQ_SIG) != 0)
        skip("glibc's rseq area cannot be unregistered");
    char *block = memset(aligned_alloc(PAGE, MIB), 0, MIB);
    CHECK(syscall(SYS_rseq, block + MIB / 2, AREA_BYTES, 0, RSEQ_SIG) == 0);
    REPEAT_WHILE_CHURNING(nap);
}
