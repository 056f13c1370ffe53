/* Reading a system call's number from the instructions before it. */
#include "scan/os/context.h"
#include "scan/threads/trampoline.h"
#include "tests/unit/support/harness.h"

#include <errno.h>

#define SITE(number, result, code)                        \
    {                                                     \
        number, result, code "\x0f\x05", sizeof(code) + 1 \
    }
#define NANOSLEEP_TO_EAX "\xb8\x23\0\0\0"
#define RBP_TO_RAX "\x48\x89\xe8"
#define DIVIDE "\xf2\x0f\x5e\x05\x3d\x17\0\0"
#define CONVERT "\xf2\x48\x0f\x2a\x44\x24\x28"

/* rbp holds poll's number, r12 and r15 ppoll's, and rbx and rsi getpid's. */
static const struct {
    long number, result;
    const char *code;
    size_t size;
} sites[] = {
    SITE(SYS_nanosleep, -EINTR, NANOSLEEP_TO_EAX),
    SITE(SYS_read, 1, "\x31\xc0"),
    SITE(SYS_nanosleep, -EINTR, NANOSLEEP_TO_EAX "\x4c\x89\xe7" CONVERT DIVIDE),
    SITE(SYS_nanosleep, -EINTR, NANOSLEEP_TO_EAX DIVIDE DIVIDE DIVIDE DIVIDE DIVIDE DIVIDE DIVIDE),
    SITE(SYS_poll, -EINTR, RBP_TO_RAX "\x48\x89\xf7" DIVIDE),
    SITE(SYS_ppoll, -EINTR, "\x44\x89\xe0"),
    SITE(SYS_poll, -EINTR, NANOSLEEP_TO_EAX RBP_TO_RAX),
    SITE(-1, -EINTR, "\x41" NANOSLEEP_TO_EAX),             /* to r8d */
    SITE(-1, -EINTR, "\x49\x89\xe8"),                      /* likewise */
    SITE(-1, -EINTR, NANOSLEEP_TO_EAX "\x48\x8b\x07"),     /* rax is loaded again */
    SITE(-1, -EINTR, NANOSLEEP_TO_EAX "\xf2\x0f\x2c\xc0"), /* and here from xmm0 */
    SITE(-1, -EINTR, RBP_TO_RAX "\x31\xed"),               /* rbp has changed since */
    SITE(-1, -EINTR, "\x48\x89\xc8"),                      /* the call overwrites rcx */
    SITE(-1, -EINTR, "\x48\x89\xd8"),                      /* getpid is never interrupted */
    SITE(-1, -EINTR, "\x8d\x77\x44\x89\xe8"),              /* ebp, or r13d if 0x44 is a prefix */
    SITE(-1, -EINTR, "\x8b\x52\x4c\x89\xf8\x48\x89\xf7"),  /* r15, or an edi that is gone */
    SITE(-1, -EINTR, "\x8b\x52\x4c\x89\xf0"),              /* a zero in r14, or esi */
    SITE(-1, 1, RBP_TO_RAX),
};

START_TEST(only_a_certain_number_is_read)
{
    char *end = (char *)map_pages(1).end;
    memcpy(end - sites[_i].size, sites[_i].code, sites[_i].size);
    ucontext_t context = {0};
    *gl_context_pc(&context) = *gl_context_sp(&context) = (uintptr_t)end;
    *gl_context_result(&context) = (uintptr_t)sites[_i].result;
    *gl_context_register(&context, REG_RBP) = *gl_context_register(&context, REG_RCX) = SYS_poll;
    *gl_context_register(&context, REG_R12) = *gl_context_register(&context, REG_R15) = SYS_ppoll;
    *gl_context_register(&context, REG_RBX) = *gl_context_register(&context, REG_RSI) = SYS_getpid;
    ck_assert_int_eq(gl_call_number_at(&context), sites[_i].number);
}
END_TEST

int main(void)
{
    TCase *cases = tcase_create("site");
    tcase_add_loop_test(cases, only_a_certain_number_is_read, 0, GL_COUNT(sites));
    return run_cases("site", cases);
}
