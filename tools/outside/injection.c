#include "tools/outside/injection.h"

#include "scan/os/filter.h"
#include "tools/outside/modules.h"
#include "tools/outside/proc_files.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <unistd.h>

#define CALL_PATIENCE_NS (30 * GL_SECOND)
enum { STUB_WORDS_MAX = 40, CHILD_STOPS_MAX = 8, SYSCALL_BYTES = 2, SYSCALL_STOP = SIGTRAP | 0x80 };
enum { SMALL_ROOM = 512, LARGE_ROOM = 20 * 1024 };
#define GET_RSEQ_CONFIGURATION 0x420f /* requests of ptrace that older headers lack */
#define GET_DISPATCH_CONFIGURATION 0x4211

/* In the order that the stub pops them. */
struct saved_state {
    uint64_t rax, rdi, rsi, rdx, r10, r8, r9, rcx, r11, flags, rip;
};

static size_t stub_size(void)
{
    return (uintptr_t)stub_end - (uintptr_t)stub_start;
}

static bool is_in_stub(const struct injector *injector, uintptr_t address)
{
    return address - injector->site < stub_size();
}

static uintptr_t address_of(const struct injector *injector, const char *entry)
{
    return injector->site + ((uintptr_t)entry - (uintptr_t)stub_start);
}

/* ---- The code ---- */

/* Each word has to be zero, or the stub's already. With a `writer`, the missing ones are written.
 */
static bool place_stub(int memory, uintptr_t site, pid_t writer)
{
    uint64_t found[STUB_WORDS_MAX];
    uint64_t wanted[STUB_WORDS_MAX];
    memcpy(wanted, stub_start, gl_min(stub_size(), sizeof wanted));
    if (stub_size() > sizeof found ||
        pread(memory, found, stub_size(), (off_t)site) != (ssize_t)stub_size())
        return false;
    for (size_t i = 0; i < stub_size() / 8; i++)
        if (found[i] != 0 && found[i] != wanted[i])
            return false;
    for (size_t i = 0; writer != 0 && i < stub_size() / 8; i++)
        if (found[i] != wanted[i] && ptrace(PTRACE_POKETEXT, writer, site + 8 * i, wanted[i]) != 0)
            return false;
    return true;
}

static void try_site(struct injector *injector, uintptr_t site)
{
    const struct mapping *mapping = target_mapping_at(injector->survey, site);
    if (injector->site == 0 && mapping != NULL && mapping->executable && !mapping->shared &&
        !mapping->writable && site % GL_PAGE != 0 && site % GL_PAGE + stub_size() <= GL_PAGE &&
        place_stub(injector->memory, site, 0))
        injector->site = site;
}

/* Only modules that are never unloaded will do, since a thread may sleep in the stub for long. */
void injector_init(struct injector *injector, struct target *survey, int memory)
{
    *injector = (struct injector){survey, memory, 0};
    const struct loaded_module *modules[] = {module_of_libc(survey), module_named(survey, "ld-"),
                                             target_module_at(survey, survey->program_headers)};
    for (size_t i = 0; i < GL_COUNT(modules); i++)
        if (modules[i] != NULL)
            try_site(injector, gl_align_up(modules[i]->code_end, 16));
    FOR_EACH (mapping, survey->mappings) {
        if (strcmp(mapping->name, "[vdso]") == 0)
            try_site(injector, mapping->range.end - stub_size());
    }
}

/* ---- Which threads can run it ---- */

/* Below the red zone of such a stack there is room for a signal's frame at any time. */
static bool is_on_own_stack(const struct target *survey, const struct user_regs_struct *registers)
{
    const struct mapping *stack = target_mapping_at(survey, registers->rsp);
    return stack != NULL &&
           (gl_range_has(stack->range, survey->in_main_stack) ||
            gl_range_has((struct gl_range){registers->rsp, stack->range.end}, registers->fs_base));
}

size_t injection_room(const struct injector *injector, const struct tracee *tracee)
{
    const struct loaded_module *libc = module_of_libc(injector->survey);
    uintptr_t rip = tracee->registers.rip;
    if (is_on_own_stack(injector->survey, &tracee->registers))
        return LARGE_ROOM;
    bool in_libc =
        libc != NULL && !(libc->raw.flags & GL_MODULE_MAIN) && gl_range_has(libc->range, rip);
    return in_libc || is_in_stub(injector, rip) ? SMALL_ROOM : 0;
}

/* The kernel restarts such a sequence only if it finds the thread there. */
static bool may_be_in_restartable_sequence(const struct injector *injector,
                                           const struct tracee *tracee)
{
    struct {
        uint64_t area;
        uint32_t size, signature, flags, padding;
    } configuration = {0};
    uint64_t sequence = 0;
    if (thread_is_in_call(&tracee->registers) ||
        ptrace(GET_RSEQ_CONFIGURATION, tracee->id, sizeof configuration, &configuration) <= 0 ||
        configuration.area == 0)
        return false;
    return pread(injector->memory, &sequence, sizeof sequence, (off_t)configuration.area + 8) !=
               sizeof sequence ||
           sequence != 0;
}

const char injection_bad_moment[] = "no thread was at a safe point";

const char *injection_obstacle(const struct injector *injector, const struct tracee *tracee)
{
    struct proc_status status;
    uint64_t dispatch[4] = {0};
    if (injector->site == 0)
        return "its code has no spare bytes";
    if (!proc_read_status(tracee->id, &status) || status.has_shadow_stack)
        return "it has a shadow stack";
    if (tracee->in_group_stop && (status.pending_signals & ~status.blocked_signals) != 0)
        return "it is stopped"; /* and would take them before its time */
    if (ptrace(GET_DISPATCH_CONFIGURATION, tracee->id, sizeof dispatch, dispatch) == 0 &&
        dispatch[0] != 0)
        return "it intercepts its own system calls";
    if (injection_room(injector, tracee) == 0 || may_be_in_restartable_sequence(injector, tracee))
        return injection_bad_moment;
    return NULL;
}

static const char *filter_objection(const struct tracee *tracee, const long *calls, size_t count,
                                    enum gl_outcome tolerated)
{
    static struct sock_filter instructions[BPF_MAXINSNS];
    struct proc_status status;
    if (proc_read_status(tracee->id, &status) && status.seccomp == SECCOMP_MODE_DISABLED)
        return NULL;
    for (uintptr_t index = 0;; index++) {
        long length = ptrace(PTRACE_SECCOMP_GET_FILTER, tracee->id, index, instructions);
        if (length < 0)
            return index > 0 && errno == ENOENT
                       ? NULL
                       : "it has a seccomp filter, which only root can examine";
        struct sock_fprog filter = {(unsigned short)length, instructions};
        for (size_t i = 0; i < count; i++)
            if (gl_filter_outcome(&filter, calls[i]) > tolerated)
                return "its seccomp filter forbids that";
    }
}

const char *injection_filter_obstacle(const struct tracee *tracee)
{
    static const long may_fail[] = {SYS_clone, SYS_close_range};
    static const long needed[] = {SYS_wait4, SYS_munmap};
    return filter_objection(tracee, may_fail, GL_COUNT(may_fail), GL_FILTER_FAILS)
               ?: filter_objection(tracee, needed, GL_COUNT(needed), GL_FILTER_ALLOWS);
}

bool injection_filter_allows(const struct tracee *tracee, const long *calls, size_t count)
{
    return filter_objection(tracee, calls, count, GL_FILTER_ALLOWS) == NULL;
}

/* ---- Running it ---- */

/* What the kernel would do to an interrupted call on its way out, were there no handler to run. */
static struct saved_state state_to_restore(const struct user_regs_struct *saved)
{
    struct saved_state frame = {saved->rax, saved->rdi,    saved->rsi, saved->rdx,
                                saved->r10, saved->r8,     saved->r9,  saved->rcx,
                                saved->r11, saved->eflags, saved->rip};
    long result = thread_is_in_call(saved) ? (long)saved->rax : 0;
    if (result == RESTART_IF_ASKED || result == RESTART_ALWAYS ||
        result == RESTART_UNLESS_HANDLED || result == RESTART_BY_BLOCK) {
        frame.rax = result == RESTART_BY_BLOCK ? SYS_restart_syscall : saved->orig_rax;
        frame.rip -= SYSCALL_BYTES;
    }
    return frame;
}

static uintptr_t frame_address(const struct tracee *tracee)
{
    return tracee->registers.rsp - RED_ZONE - sizeof(struct saved_state);
}

uintptr_t injection_data_address(const struct tracee *tracee, size_t size)
{
    return gl_align_down(frame_address(tracee) - size, 16);
}

/* injection.autonomous. Unlike /proc/PID/mem, process_vm_writev stops at a stack's guard. */
static bool divert(const struct injector *injector, const struct tracee *tracee, const char *entry,
                   const struct gl_request *request, struct iovec data,
                   struct user_regs_struct *diverted)
{
    struct saved_state frame = state_to_restore(&tracee->registers);
    uintptr_t frame_at = frame_address(tracee);
    uintptr_t data_at = injection_data_address(tracee, data.iov_len);
    *diverted = tracee->registers;
    diverted->rsp = data_at - sizeof frame_at;
    diverted->rip = address_of(injector, entry);
    diverted->orig_rax = (uint64_t)-1;
    diverted->rax = (uint64_t)request->number;
    if (entry == stub_await_transfer) {
        /* As if interrupted, so that a signal which arrives during the stop ends the transfer. */
        diverted->orig_rax = diverted->rax;
        diverted->rax = (uint64_t)RESTART_UNLESS_HANDLED;
        diverted->rip += SYSCALL_BYTES;
    }
    diverted->rdi = request->args[0];
    diverted->rsi = request->args[1];
    diverted->rdx = request->args[2];
    diverted->r10 = request->args[3];
    diverted->r8 = request->args[4];
    diverted->r9 = request->args[5];
    struct iovec from[] = {{&frame, sizeof frame}, {&frame_at, sizeof frame_at}, data};
    struct iovec to[] = {{(void *)frame_at, sizeof frame},
                         {(void *)diverted->rsp, sizeof frame_at},
                         {(void *)data_at, data.iov_len}};
    return place_stub(injector->memory, injector->site, tracee->id) &&
           process_vm_writev(tracee->id, from, GL_COUNT(from), to, GL_COUNT(to), 0) ==
               (ssize_t)(sizeof frame + sizeof frame_at + data.iov_len) &&
           ptrace(PTRACE_SETREGS, tracee->id, 0, diverted) == 0;
}

void injection_continue_transfer(const struct injector *injector, struct tracee *tracee,
                                 const struct transfer_plan *plan, size_t size)
{
    uintptr_t at = injection_data_address(tracee, size);
    struct gl_request ask_timeout = {SYS_getsockopt,
                                     {(uintptr_t)plan->poll.fd, SOL_SOCKET,
                                      plan->poll.events == POLLIN ? SO_RCVTIMEO : SO_SNDTIMEO,
                                      at + offsetof(struct transfer_plan, timeout),
                                      at + offsetof(struct transfer_plan, timeout_size)}};
    bool waits = plan->poll.events != 0;
    struct user_regs_struct diverted;
    if (divert(injector, tracee, waits ? stub_await_transfer : stub_transfer,
               waits ? &ask_timeout : &plan->request, (struct iovec){(void *)plan, size},
               &diverted))
        tracee->registers = diverted;
}

/* The thread is brought back to a stop in the kernel's handling of signals, where it was found. Its
 * own call is then restarted, or interrupted by a handler, exactly as without us. */
static long call_with_data(const struct injector *injector, struct tracee *tracee,
                           const struct gl_request *request, struct iovec data, pid_t *child)
{
    struct user_regs_struct diverted;
    struct user_regs_struct now;
    if (ptrace(PTRACE_SETOPTIONS, tracee->id, 0, PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACECLONE) !=
            0 ||
        !divert(injector, tracee, request->number == SYS_clone ? stub_clone : stub_call, request,
                data, &diverted))
        return -EFAULT;
    unsigned call_stops = 0; /* one on the way in, and one on the way out */
    for (;;) {
        if (call_stops == 2)
            ptrace(PTRACE_INTERRUPT, tracee->id, 0, 0);
        ptrace(call_stops == 2 ? PTRACE_CONT : PTRACE_SYSCALL, tracee->id, 0, 0);
        int code = tracer_await(tracee->id, CALL_PATIENCE_NS, &tracee->state);
        unsigned long message = 0;
        if (code == 0)
            return -ESRCH;
        if (code == SYSCALL_STOP) {
            call_stops++;
        } else if (code >> 8 == PTRACE_EVENT_CLONE) {
            ptrace(PTRACE_GETEVENTMSG, tracee->id, 0, &message);
            *child = (pid_t)message;
        } else if (!tracee->in_group_stop || call_stops > 0 || code >> 8 != PTRACE_EVENT_STOP) {
            /* A thread that was found stopped has yet to report our interruption. */
            tracee_note_stop(tracee, code);
            break;
        }
    }
    if (ptrace(PTRACE_GETREGS, tracee->id, 0, &now) != 0 || now.rsp != diverted.rsp ||
        !is_in_stub(injector, now.rip) ||
        ptrace(PTRACE_SETREGS, tracee->id, 0, &tracee->registers) != 0)
        return -ESRCH;
    return call_stops == 2 && (long)now.rax != RESTART_ALWAYS ? (long)now.rax : -EINTR;
}

long injection_call(const struct injector *injector, struct tracee *tracee,
                    const struct gl_request *request, pid_t *child)
{
    return call_with_data(injector, tracee, request, (struct iovec){0}, child);
}

/* Unless the thread blocks the signal, it stops for that before it gets to the call. */
void injection_discard_signal(const struct injector *injector, struct tracee *tracee, int number)
{
    struct {
        struct timespec timeout;
        uint64_t set;
    } data = {.set = UINT64_C(1) << (number - 1)};
    uintptr_t at = injection_data_address(tracee, sizeof data);
    struct gl_request request = {SYS_rt_sigtimedwait,
                                 {at + sizeof data.timeout, 0, at, sizeof data.set}};
    if (injection_filter_allows(tracee, &request.number, 1))
        call_with_data(injector, tracee, &request, (struct iovec){&data, sizeof data}, &(pid_t){0});
    if (tracee->signal == number)
        tracee->signal = 0;
}

bool injection_step_child(pid_t child)
{
    enum tracee_state state = TRACEE_STOPPED;
    for (int call_stops = 0, stops = 0; call_stops < 2; stops++) {
        int code = ptrace(PTRACE_SYSCALL, child, 0, 0) == 0
                       ? tracer_await(child, CALL_PATIENCE_NS, &state)
                       : 0;
        if (code == 0 || stops == CHILD_STOPS_MAX)
            return false;
        call_stops += code == SYSCALL_STOP;
    }
    return true;
}

bool injection_unmap_in_child(const struct injector *injector, pid_t child, struct gl_range range)
{
    struct user_regs_struct registers;
    if (ptrace(PTRACE_GETREGS, child, 0, &registers) != 0)
        return false;
    registers.rip = address_of(injector, stub_call);
    registers.rax = SYS_munmap;
    registers.rdi = range.start;
    registers.rsi = range.end - range.start;
    return ptrace(PTRACE_SETREGS, child, 0, &registers) == 0 && injection_step_child(child);
}
