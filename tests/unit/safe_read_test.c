/* Reading from bad addresses, in each of the circumstances that choose a method. */
#include "scan/os/guard.h"
#include "scan/os/iovecs.h"
#include "tests/unit/support/harness.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/uio.h>
#include <unistd.h>

enum circumstance { NO_HANDLER, FAULTS_CAUGHT, FAULTS_BLOCKED, KERNEL_REFUSES, CIRCUMSTANCES };

/* Two pages that can be read, and one that cannot. */
static struct gl_range readable;

static void refuse_process_vm_readv(void)
{
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_process_vm_readv, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    require(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    require(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
                  &(struct sock_fprog){GL_COUNT(steps), steps}) == 0);
}

static void set_up(int circumstance)
{
    readable = map_pages(3);
    readable.end -= GL_PAGE;
    protect_page(readable.end, PROT_NONE);
    for (uintptr_t at = readable.start; at < readable.end; at++)
        *(uint8_t *)at = (uint8_t)(at % 251);
    if (circumstance >= FAULTS_CAUGHT) {
        catch_faults();
        gl_guard_set_has_handler(true);
    }
    if (circumstance >= FAULTS_BLOCKED)
        gl_signal_mask(SIG_BLOCK, GL_FAULT_SIGNALS);
    if (circumstance == KERNEL_REFUSES)
        refuse_process_vm_readv();
}

START_TEST(a_copy_ends_at_the_first_bad_page)
{
    set_up(_i);
    for (int shared = 0; shared < 2; shared++) {
        char copy[3 * GL_PAGE] = {0};
        struct gl_reader state = {0}, *reader = shared ? &state : NULL;
        uintptr_t from = readable.start + 5;
        ck_assert_uint_eq(gl_safe_read_some(reader, copy, from, sizeof copy), readable.end - from);
        ck_assert_mem_eq(copy, (const void *)from, readable.end - from);
    }
}
END_TEST

START_TEST(bad_addresses_fail_and_leave_errno_alone)
{
    set_up(_i);
    int empty = memfd_create("empty", 0);
    uintptr_t beyond_file = (uintptr_t)mmap(NULL, GL_PAGE, PROT_READ, MAP_SHARED, empty, 0);
    const uintptr_t bad[] = {
        0, 8, readable.end - 4, beyond_file, (uintptr_t)1 << 62, UINTPTR_MAX - 3};
    uint64_t word;
    errno = 0;
    for (size_t i = 0; i < GL_COUNT(bad); i++) {
        require(!gl_safe_read(&word, bad[i], sizeof word) && !gl_is_readable(bad[i], sizeof word));
        require(gl_safe_read_some(&(struct gl_reader){0}, &word, bad[i], sizeof word) <
                sizeof word);
    }
    require(gl_safe_read(&word, readable.end - sizeof word, sizeof word) && errno == 0);
}
END_TEST

static volatile sig_atomic_t handler_was_right;

static void read_in_handler(int number)
{
    (void)number;
    char byte;
    handler_was_right =
        gl_safe_read(&byte, readable.start, 1) && !gl_safe_read(&byte, readable.end, 1);
}

START_TEST(a_handler_that_blocks_everything_can_read)
{
    set_up(_i);
    struct sigaction action = {.sa_handler = read_in_handler};
    sigfillset(&action.sa_mask);
    require(sigaction(SIGUSR1, &action, NULL) == 0 && raise(SIGUSR1) == 0);
    ck_assert(handler_was_right);
}
END_TEST

static _Atomic bool toggled_enough;

static void *toggle_protection(void *unused)
{
    for (int i = 0; i < 20000; i++)
        protect_page(readable.start, i % 2 ? PROT_READ : PROT_NONE);
    toggled_enough = true;
    return unused;
}

START_TEST(another_thread_may_protect_the_page_at_any_time)
{
    set_up(_i);
    pthread_t toggler;
    require(pthread_create(&toggler, NULL, toggle_protection, NULL) == 0);
    for (uint8_t copy[GL_PAGE]; !toggled_enough;)
        if (gl_safe_read(copy, readable.start, sizeof copy))
            require(copy[GL_PAGE - 1] == (readable.start + GL_PAGE - 1) % 251);
    pthread_join(toggler, NULL);
}
END_TEST

START_TEST(the_kernel_compares_a_word_and_the_probe_sees_a_hole)
{
    set_up(NO_HANDLER);
    uint32_t word = 7;
    ck_assert(gl_word_equals((uintptr_t)&word, 7) && !gl_word_equals((uintptr_t)&word, 8));
    ck_assert(!gl_word_equals(readable.end, 0));
    struct gl_range pages = map_pages(3);
    ck_assert(gl_is_readable(pages.start + 1, 3 * GL_PAGE - 1));
    protect_page(pages.start + GL_PAGE, PROT_NONE);
    ck_assert(!gl_is_readable(pages.start, 3 * GL_PAGE));
}
END_TEST

static void count_in_order(void *context, struct gl_range buffer)
{
    size_t *count = context;
    require(buffer.start == *count && buffer.end == 2 * *count);
    ++*count;
}

START_TEST(iovecs_are_visited_as_far_as_they_can_be_read)
{
    enum { IOVECS = 70 };
    set_up(_i);
    struct iovec *iovecs = (struct iovec *)readable.end - IOVECS;
    for (size_t i = 0; i < IOVECS; i++)
        iovecs[i] = (struct iovec){(void *)i, i};
    for (size_t extra = 0; extra < 2; extra++) {
        size_t count = 0;
        bool whole =
            gl_iovecs_each(NULL, (uintptr_t)iovecs, IOVECS + extra, count_in_order, &count);
        ck_assert(whole == !extra && count == IOVECS);
    }
}
END_TEST

int main(void)
{
    TCase *cases = tcase_create("safe_read");
    tcase_add_loop_test(cases, a_copy_ends_at_the_first_bad_page, 0, CIRCUMSTANCES);
    tcase_add_loop_test(cases, bad_addresses_fail_and_leave_errno_alone, 0, CIRCUMSTANCES);
    tcase_add_loop_test(cases, a_handler_that_blocks_everything_can_read, 0, CIRCUMSTANCES);
    tcase_add_loop_test(cases, another_thread_may_protect_the_page_at_any_time, FAULTS_CAUGHT,
                        KERNEL_REFUSES);
    tcase_add_test(cases, the_kernel_compares_a_word_and_the_probe_sees_a_hole);
    tcase_add_loop_test(cases, iovecs_are_visited_as_far_as_they_can_be_read, 0, CIRCUMSTANCES);
    return run_cases("safe_read", cases);
}
