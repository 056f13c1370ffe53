/* The table of system calls: its columns must agree with each other, and with the kernel. */
#include "scan/barrier/remapping.h"
#include "scan/syscalls/syscall_table.h"
#include "tests/unit/support/harness.h"

#include <linux/aio_abi.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/uio.h>

static bool is_on_vectors(const struct gl_syscall *row)
{
    return row->reach == GL_REACHES_VECTOR || row->reach == GL_REACHES_MESSAGE ||
           row->reach == GL_REACHES_MESSAGES;
}

#define IMPLIES(condition, consequence) \
    ck_assert_msg(!(condition) || (consequence), "call %ld: %s", number, #consequence)

START_TEST(columns_agree)
{
    bool observed[GL_KEEPINGS] = {false};
    for (long number = 0; number < GL_SYSCALL_ROWS; number++) {
        const struct gl_syscall *row = gl_syscall_row(number);
        bool sleeps = row->waiting != GL_NEVER_SLEEPS;
        bool timed = row->waiting == GL_MILLISECONDS || row->waiting == GL_TIMESPEC;
        IMPLIES(true, (row->structures >> GL_SYSCALL_ARGUMENTS) == 0);
        IMPLIES(true, gl_max(gl_max(row->array, row->length), gl_max(row->at, row->mask_at)) <
                          GL_SYSCALL_ARGUMENTS);
        IMPLIES(row->item_bytes, row->output == GL_WRITES_PLAINLY && row->array != row->length);
        IMPLIES(row->output == GL_WRITES_INDIRECTLY, is_on_vectors(row));
        IMPLIES(row->transfer == GL_MOVES_INDIRECT, is_on_vectors(row));
        IMPLIES(sleeps && is_on_vectors(row), row->transfer == GL_MOVES_INDIRECT);
        IMPLIES(row->transfer != GL_MOVES_WHOLE || row->locks_pipe, sleeps);
        IMPLIES(timed, row->at != 0);
        IMPLIES(sleeps, row->remap == GL_KEEPS_MAPPINGS && !row->in_place);
        IMPLIES(row->mask == GL_MASK_WHILE_WAITING, sleeps);
        IMPLIES(row->reach == GL_REACHES_MASK || row->reach == GL_REACHES_RING_WAIT,
                row->mask == GL_MASK_WHILE_WAITING);
        struct gl_request request = {number, {GL_MIB, GL_PAGE, GL_PAGE, MAP_FIXED}};
        IMPLIES(true, (row->remap != GL_KEEPS_MAPPINGS) ==
                          gl_range_has(gl_remapping_of(&request).ranges[0], GL_MIB));
        observed[row->keeping] = true;
    }
    for (size_t keeping = 0; keeping < GL_KEEPINGS; keeping++)
        ck_assert_msg(observed[keeping], "no call has observer %zu", keeping);
}
END_TEST

static volatile sig_atomic_t arrivals;

static void count(int number)
{
    (void)number;
    arrivals++;
}

/* A signal is pending, and only the call's own mask lets it in. */
START_TEST(masks_are_where_the_kernel_reads_them)
{
    const uint64_t wanted = ~GL_SIGNAL_BIT(SIGUSR1);
    const uintptr_t set = (uintptr_t)&wanted, pair[] = {set, sizeof wanted};
    const uintptr_t poller = (uintptr_t)epoll_create1(0), out = map_pages(1).start;
    aio_context_t context = 0;
    gl_sys(SYS_io_setup, 1, &context);
    const struct gl_request requests[] = {
        {SYS_rt_sigsuspend, {set, 8}},
        {SYS_ppoll, {0, 0, 0, set, 8}},
        {SYS_pselect6, {0, 0, 0, 0, 0, (uintptr_t)pair}},
        {SYS_epoll_pwait, {poller, out, 1, UINTPTR_MAX, set, 8}},
        {SYS_epoll_pwait2, {poller, out, 1, 0, set, 8}},
        {SYS_io_pgetevents, {context, 1, 1, out, 0, (uintptr_t)pair}},
    };
    require(signal(SIGUSR1, count) != SIG_ERR);
    gl_signal_mask(SIG_BLOCK, GL_SIGNAL_BIT(SIGUSR1));
    for (const struct gl_request *call = requests; call < requests + GL_COUNT(requests); call++) {
        uint64_t mask = 0;
        ck_assert_msg(gl_call_mask(call, &mask) && mask == wanted, "call %ld", call->number);
        require(raise(SIGUSR1) == 0);
        arrivals = 0;
        const uintptr_t *args = call->args;
        long result = gl_sys(call->number, args[0], args[1], args[2], args[3], args[4], args[5]);
        if (result != -ENOSYS && result != -EPERM && (context || call->number != SYS_io_pgetevents))
            ck_assert_msg(result == -EINTR && arrivals == 1, "call %ld", call->number);
    }
}
END_TEST

static bool is_this(const void *wanted, uintptr_t address)
{
    return address == (uintptr_t)wanted;
}

START_TEST(every_buffer_of_a_sleeper_is_reached)
{
    static char buffer[8], other[8];
    static struct iovec parts[UIO_MAXIOV] = {[UIO_MAXIOV - 1] = {buffer, sizeof buffer}};
    const struct mmsghdr messages[] = {{.msg_hdr = {.msg_name = buffer}},
                                       {.msg_hdr = {.msg_control = buffer}},
                                       {.msg_hdr = {0}},
                                       {.msg_hdr = {.msg_iov = parts, .msg_iovlen = UIO_MAXIOV}}};
    const uintptr_t at = (uintptr_t)buffer, first[] = {at, 8, 0}, last[] = {0, 0, at};
    const uintptr_t futexes[] = {0, 0, 0, 0, at, 0};
    enum { EXTENDED_WAIT = 9, FUTEX_WAITV = 449 };
    const struct gl_request requests[] = {
        {SYS_read, {0, at, 8}},
        {SYS_readv, {0, (uintptr_t)parts, UIO_MAXIOV}},
        {SYS_pwritev, {0, (uintptr_t)parts, UIO_MAXIOV}},
        {SYS_recvmsg, {0, (uintptr_t)&messages[0]}},
        {SYS_sendmsg, {0, (uintptr_t)&messages[1]}},
        {SYS_recvmmsg, {0, (uintptr_t)&messages[2], 2}},
        {SYS_pselect6, {0, 0, 0, 0, 0, (uintptr_t)first}},
        {SYS_io_uring_enter, {0, 0, 1, EXTENDED_WAIT, (uintptr_t)last, sizeof last}},
        {FUTEX_WAITV, {(uintptr_t)futexes, 2}},
    };
    for (const struct gl_request *call = requests; call < requests + GL_COUNT(requests); call++)
        ck_assert_msg(gl_call_sleeps(call) && gl_call_reaches(call, is_this, buffer) &&
                          !gl_call_reaches(call, is_this, other),
                      "call %ld", call->number);
    const struct gl_request unreadable = {SYS_readv, {0, 8, 1}};
    ck_assert(gl_call_reaches(&unreadable, is_this, other));
}
END_TEST

int main(void)
{
    TCase *cases = tcase_create("syscalls");
    tcase_add_test(cases, columns_agree);
    tcase_add_test(cases, masks_are_where_the_kernel_reads_them);
    tcase_add_test(cases, every_buffer_of_a_sleeper_is_reached);
    return run_cases("syscalls", cases);
}
