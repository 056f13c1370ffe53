/* Judging seccomp filters. None of them is installed, and each test has a process of its own. */
#include "scan/os/permits.h"
#include "tests/unit/support/harness.h"

#include <errno.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/mman.h>

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define IF(test, value, yes, no) BPF_JUMP(BPF_JMP | BPF_##test | BPF_K, value, yes, no)
#define RETURN(action) BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_##action)
#define ON(call, action) LOAD(nr), IF(JEQ, SYS_##call, 0, 1), RETURN(action), RETURN(ALLOW)
#define KILL_IF(test, value) IF(test, value, 0, 1), RETURN(KILL), RETURN(ALLOW)
#define ON_ARGUMENT(call, index, test, value) \
    LOAD(nr), IF(JEQ, SYS_##call, 0, 3), LOAD(args[index]), KILL_IF(test, value)

#define FILTER(spares, ...)                                                         \
    {                                                                               \
        spares, #__VA_ARGS__,                                                       \
        {                                                                           \
            GL_COUNT(((struct sock_filter[]){__VA_ARGS__})), (struct sock_filter[]) \
            {                                                                       \
                __VA_ARGS__                                                         \
            }                                                                       \
        }                                                                           \
    }

static const struct {
    bool spares;
    const char *text;
    struct sock_fprog program;
} filters[] = {
    FILTER(true, RETURN(ALLOW)),
    FILTER(false, RETURN(KILL_PROCESS)),
    FILTER(true, ON(ptrace, KILL_PROCESS)),
    FILTER(true, ON(futex, LOG)),
    FILTER(false, ON(futex, ERRNO | EPERM)),
    FILTER(true, ON(clone, ERRNO | EPERM)),
    FILTER(false, ON(clone, ERRNO)), /* feigns success */
    FILTER(false, ON(clone, KILL_THREAD)),
    FILTER(false, ON(sched_setscheduler, KILL_THREAD)),
    FILTER(false, ON(openat, TRAP)),
    FILTER(false, ON(openat, TRACE)),
    FILTER(false, ON(openat, USER_NOTIF)),
    FILTER(true, LOAD(arch), IF(JEQ, AUDIT_ARCH_X86_64, 1, 0), RETURN(KILL), RETURN(ALLOW)),
    FILTER(false, LOAD(arch), KILL_IF(JEQ, AUDIT_ARCH_X86_64)),
    FILTER(true, LOAD(nr), KILL_IF(JGE, __X32_SYSCALL_BIT)),
    FILTER(true, LOAD(nr), KILL_IF(JSET, __X32_SYSCALL_BIT)),
    FILTER(false, LOAD(nr), KILL_IF(JSET, 1)),
    FILTER(true, LOAD(nr), IF(JGT, SYS_futex + 1, 2, 0), KILL_IF(JGT, SYS_futex + 1)),
    FILTER(false, LOAD(nr), IF(JGT, SYS_futex, 2, 0), KILL_IF(JGE, SYS_futex)),
    FILTER(true, LOAD(nr), BPF_STMT(BPF_ALU | BPF_AND | BPF_K, 0), KILL_IF(JGT, 0)),
    FILTER(true, BPF_STMT(BPF_JMP | BPF_JA, 1), RETURN(KILL), RETURN(ALLOW)),

    /* Arguments are unknown, except that the collector never maps code. */
    FILTER(true, ON_ARGUMENT(connect, 0, JEQ, 2)),
    FILTER(false, ON_ARGUMENT(ioctl, 1, JEQ, 2)),
    FILTER(false, ON_ARGUMENT(ioctl, 1, JGE, 0)),
    FILTER(true, ON_ARGUMENT(mprotect, 2, JSET, PROT_EXEC)),
    FILTER(false, ON_ARGUMENT(mmap, 2, JSET, PROT_WRITE)),
    FILTER(false, LOAD(args[0]), IF(JEQ, 2, 1, 0), RETURN(KILL), RETURN(ALLOW)),

    /* What is not understood may harm. */
    FILTER(false, LOAD(instruction_pointer), KILL_IF(JGT, 5)),
    FILTER(false, LOAD(nr), BPF_STMT(BPF_ALU | BPF_ADD | BPF_K, 5000), KILL_IF(JGE, 5000)),
    FILTER(false, LOAD(nr), BPF_STMT(BPF_RET | BPF_A, SECCOMP_RET_ALLOW)),
    FILTER(false, LOAD(nr), BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_X, 5000, 0, 1), RETURN(KILL),
           RETURN(ALLOW)),
    FILTER(false, LOAD(nr), IF(JGE, 0, 200, 0), RETURN(ALLOW)),
};

/* Whether the collector would go on, and with every call. */
static bool spares(uintptr_t program)
{
    return gl_permits_admit_filter(program) && !gl_permits_refused(0);
}

START_TEST(a_filter_is_judged_by_its_worst_path)
{
    ck_assert_msg(spares((uintptr_t)&filters[_i].program) == filters[_i].spares, "%s",
                  filters[_i].text);
}
END_TEST

START_TEST(too_many_paths_end_the_search)
{
    static struct sock_filter steps[BPF_MAXINSNS] = {LOAD(args[0])};
    unsigned short length = _i ? BPF_MAXINSNS : 100;
    for (size_t i = 1; i < length; i++)
        steps[i] = (struct sock_filter)IF(JEQ, 1, 0, 0);
    steps[length - 1] = (struct sock_filter)RETURN(ALLOW);
    ck_assert(!spares((uintptr_t) & (struct sock_fprog){length, steps}));
}
END_TEST

/* Programs probe for seccomp with such arguments, and expect an error from the kernel. */
START_TEST(a_program_that_the_kernel_will_refuse_is_harmless)
{
    uintptr_t closed = map_pages(2).start + GL_PAGE;
    protect_page(closed, PROT_NONE);
    struct sock_filter *end = (struct sock_filter *)closed;
    end[-1] = (struct sock_filter)LOAD(nr);
    ck_assert(spares(0) && spares(closed));
    const struct sock_fprog programs[] = {{1, NULL}, {0, end - 1}, {1, end}, {2, end - 1}};
    for (size_t i = 0; i < GL_COUNT(programs); i++)
        ck_assert(spares((uintptr_t)&programs[i]));
}
END_TEST

START_TEST(a_call_that_would_kill_is_not_made)
{
    struct sock_filter steps[] = {ON(getppid, KILL_PROCESS)};
    ck_assert(gl_permits_admit_filter((uintptr_t) & (struct sock_fprog){GL_COUNT(steps), steps}));
    ck_assert_int_eq(gl_sys(SYS_getppid), -ENOSYS);
    ck_assert_int_gt(gl_sys_raw(SYS_getppid), 0);
    ck_assert_str_eq(gl_permits_refused(0), "getppid");
    ck_assert_ptr_null(gl_permits_refused(1));
}
END_TEST

int main(void)
{
    TCase *cases = tcase_create("filter");
    tcase_add_loop_test(cases, a_filter_is_judged_by_its_worst_path, 0, GL_COUNT(filters));
    tcase_add_loop_test(cases, too_many_paths_end_the_search, 0, 2);
    tcase_add_test(cases, a_program_that_the_kernel_will_refuse_is_harmless);
    tcase_add_test(cases, a_call_that_would_kill_is_not_made);
    return run_cases("filter", cases);
}
