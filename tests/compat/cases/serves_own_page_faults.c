// One thread serves the missing pages of a block, through a userfaultfd that libc's syscall() never
// saw. It must get no fault that the program did not cause.
#include "kernel.h"
#include <linux/userfaultfd.h>
#include <sys/ioctl.h>

enum { BYTES = 16 * PAGE, USER_MODE_ONLY = 1 };
static int faults;
static volatile int served;

static void *serve(void *unused)
{
    for (struct uffd_msg fault; read(faults, &fault, sizeof fault) == sizeof fault;) {
        struct uffdio_zeropage page = {.range = {fault.arg.pagefault.address & -PAGE, PAGE}};
        increment(&served);
        CHECK(ioctl(faults, UFFDIO_ZEROPAGE, &page) == 0);
    }
    return NULL;
}

int main(void)
{
    void **volatile block = aligned_alloc(PAGE, BYTES);
    churn(LEAK_BYTES / 8);
    faults = (int)inline_syscall(SYS_userfaultfd, USER_MODE_ONLY, 0, 0, 0);
    if (faults < 0 || ioctl(faults, UFFDIO_API, &(struct uffdio_api){.api = UFFD_API}) != 0)
        skip("no userfaultfd");
    struct uffdio_register request = {.range = {(uintptr_t)block, BYTES},
                                      .mode = UFFDIO_REGISTER_MODE_MISSING};
    CHECK(ioctl(faults, UFFDIO_REGISTER, &request) == 0);
    CHECK(madvise(block, BYTES, MADV_DONTNEED) == 0);
    start_thread(serve, NULL);
    plant_canaries(block, CANARIES);
    scrub();
    churn(LEAK_BYTES / 4);
    check_canaries(block, CANARIES);
    CHECK(served == 1);
}
