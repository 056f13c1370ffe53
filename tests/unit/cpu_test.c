/* The hand-written assembly that leaves a thread as it found it. */
#include "scan/os/cpu.h"
#include "tests/unit/support/harness.h"

#include <string.h>

#define TRACE UINT64_C(0x1d0012345678)

static void leave_traces(void *where)
{
    *(uintptr_t *)where = (uintptr_t)__builtin_frame_address(0);
    __asm__ volatile("movq %0, %%xmm13; mov %0, %%r10; mov %0, %%r11"
                     :
                     : "r"(TRACE)
                     : "xmm13", "r10", "r11");
}

START_TEST(a_call_without_trace_runs_on_its_stack_and_leaves_nothing_in_registers)
{
    struct gl_range stack = map_pages(8);
    uintptr_t frame = 0, vector, first, second;
    bool xsave = _i && gl_cpu_has_xsave();
    memset((void *)stack.start, 0xff, stack.end - stack.start);
    __asm__ volatile("pxor %%xmm13, %%xmm13" : : : "xmm13");
    gl_cpu_call_without_trace(&frame, leave_traces, (void *)stack.end, xsave);
    __asm__ volatile("movq %%xmm13, %0; mov %%r10, %1; mov %%r11, %2"
                     : "=a"(vector), "=c"(first), "=d"(second));
    ck_assert(gl_range_has(stack, frame));
    ck_assert(vector == 0 && first == 0 && second == 0);
}
END_TEST

int main(void)
{
    TCase *cases = tcase_create("cpu");
    tcase_add_loop_test(
        cases, a_call_without_trace_runs_on_its_stack_and_leaves_nothing_in_registers, 0, 2);
    return run_cases("cpu", cases);
}
