// A parent traces the main thread of a child, so that its own copies of the registers are no roots.
// It single-steps the call once to list the instructions. Then, for each in a new call, it brings
// the thread there with a hardware breakpoint, and has another thread ask for the cycles. The first
// thread takes the collector's signals where it stands, and moves only if it defers the stop.
#include "stepper.h"

#include "scan/threads/threads.h"

#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/user.h>

enum { MOST_STEPS = 200000, MOST_LAPS = 2, WARM_UPS = 3, POLL_NS = 30000 };

struct step {
    uintptr_t pc, sp;
    bool chosen;
};

static struct {
    sem_t wanted, done;
    volatile bool finished;
} * shared;

// ---- The child ----

static struct call call;
static void *hidden_result;
static void (*volatile meanwhile)(void);
extern const char end_of_call[] __attribute__((visibility("hidden")));

// A breakpoint on either side tells the parent.
static NOINLINE __attribute__((naked)) void *call_between_traps(const struct call *arguments
                                                                __attribute__((unused)))
{
    __asm__("push $0\n"
            "mov (%rdi), %rax\n"
            "mov 16(%rdi), %rsi\n"
            "mov 24(%rdi), %rdx\n"
            "mov 8(%rdi), %rdi\n"
            "not %rdi\n"
            "int3\n"
            "call *%rax\n"
            "not %rax\n"
            "int3\n"
            "end_of_call: pop %rcx\n"
            "ret");
}

static void *serve_cycles(void *cycles)
{
    malloc_trim(0); // what this thread has cached would count as allocated
    for (;;) {
        scrub();
        CHECK(TEMP_FAILURE_RETRY(sem_wait(&shared->wanted)) == 0);
        for (size_t i = 0; i < (size_t)cycles; i++)
            complete_cycle();
        if (meanwhile)
            meanwhile();
        CHECK(sem_post(&shared->done) == 0);
    }
}

static NOINLINE void check_result(struct trial trial)
{
    trial.check(invert(hidden_result));
}

static _Noreturn void run_trials(struct trial trial, size_t cycles)
{
    if (ptrace(PTRACE_TRACEME, 0, 0, 0) != 0)
        skip("no ptrace");
    start_thread(serve_cycles, (void *)cycles);
    // What starting up left behind is gone before the first trial.
    scrub();
    CHECK(sem_post(&shared->wanted) == 0 && TEMP_FAILURE_RETRY(sem_wait(&shared->done)) == 0);
    meanwhile = trial.meanwhile;
    do {
        scrub();
        call = trial.prepare();
        scrub();
        hidden_result = call_between_traps(&call);
        scrub();
        check_result(trial);
        scrub();
        trial.settle();
    } while (!trial.needs_new_process && !shared->finished);
    exit(0);
}

// ---- Moving the thread ----

static pid_t child;
static uintptr_t deferrals_address, last_tried;

static long peek(uintptr_t address)
{
    errno = 0;
    long word = ptrace(PTRACE_PEEKDATA, child, address, 0);
    CHECK(errno == 0);
    return word;
}

static struct user_regs_struct registers(void)
{
    struct user_regs_struct now;
    CHECK(ptrace(PTRACE_GETREGS, child, 0, &now) == 0);
    return now;
}

static bool defers_stops(void)
{
    return (unsigned)peek(deferrals_address) != 0;
}

static _Noreturn void report_end(int status)
{
    Dl_info module;
    int code = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
    CHECK(code != 0);
    if (dladdr((void *)last_tried, &module))
        fprintf(stderr, "after cycles at %s+%#lx\n", module.dli_fname,
                last_tried - (uintptr_t)module.dli_fbase);
    exit(code);
}

// Returns the signal that the thread stands before.
static int await_stop(void)
{
    int status = wait_status(child);
    if (!WIFSTOPPED(status))
        report_end(status);
    return WSTOPSIG(status);
}

static int resume(enum __ptrace_request how, long signal)
{
    CHECK(ptrace(how, child, 0, signal) == 0);
    return await_stop();
}

// Delivers the signal, and leaves the thread at the instruction that it interrupted.
static void run_handler(int signal)
{
    struct user_regs_struct before = registers(), now;
    do {
        signal = resume(PTRACE_SYSCALL, signal);
        signal = signal == (SIGTRAP | 0x80) ? 0 : signal;
        now = registers();
        if (now.orig_rax == SYS_getrusage) // or the mprotect barrier would notice us, and end
            CHECK(ptrace(PTRACE_POKEUSER, child, offsetof(struct user, regs.orig_rax), -1L) == 0);
    } while (signal || now.rip != before.rip || now.rsp != before.rsp);
}

static void run_until(int wanted)
{
    for (int signal = 0; (signal = resume(PTRACE_CONT, signal)) != wanted;)
        continue;
}

// 0 removes it. Unlike one in the code, this breakpoint leaves other threads alone.
static void set_breakpoint(uintptr_t pc)
{
    if ((pc && ptrace(PTRACE_POKEUSER, child, offsetof(struct user, u_debugreg[0]), pc) != 0) ||
        ptrace(PTRACE_POKEUSER, child, offsetof(struct user, u_debugreg[7]), (long)(pc != 0)) != 0)
        skip("no hardware breakpoints");
}

// A string instruction would trap once for every byte.
static void take_step(uintptr_t pc)
{
    for (int signal; (signal = resume(PTRACE_SINGLESTEP, 0)) != SIGTRAP;)
        run_handler(signal);
    if (registers().rip != pc)
        return;
    bool has_rex_prefix = (peek(pc) & 0xf000) == 0x4000;
    set_breakpoint(pc + 2 + has_rex_prefix);
    run_until(SIGTRAP);
    set_breakpoint(0);
}

// ---- Cycles ----

static bool stop_is_pending(void)
{
    struct __ptrace_peeksiginfo_args first = {.nr = 1};
    siginfo_t info;
    return ptrace(PTRACE_PEEKSIGINFO, child, &first, &info) == 1;
}

// A thread that defers the stop runs on, and signals itself at its next safepoint.
static void take_stop(void)
{
    do {
        run_until(GL_STOP_SIGNAL);
        run_handler(GL_STOP_SIGNAL);
    } while (defers_stops());
}

static bool cycles_are_done(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    struct timespec until =
        gl_timespec((uint64_t)now.tv_sec * GL_SECOND + (uint64_t)now.tv_nsec + POLL_NS);
    int status;
    if (sem_timedwait(&shared->done, &until) == 0)
        return true;
    if (waitpid(child, &status, WNOHANG) == child)
        report_end(status);
    return false;
}

static void stand_for_cycles(void)
{
    CHECK(sem_post(&shared->wanted) == 0);
    while (!cycles_are_done())
        if (stop_is_pending())
            take_stop();
}

// ---- The instructions ----

static struct step *steps;
static size_t step_count;

static bool is_late_lap(const struct step *step)
{
    size_t laps = 0;
    for (const struct step *other = steps; other < step && laps < MOST_LAPS; other++)
        laps += other->pc == step->pc && other->sp == step->sp;
    return laps == MOST_LAPS;
}

// Where stops are deferred, all instructions lead to the same safepoint, so the first stands for
// the rest. At those the thread may hold a lock, without which no cycle begins.
static void list_steps(void)
{
    bool deferred = false;
    for (struct user_regs_struct now; (now = registers()).rip != (uintptr_t)end_of_call;
         step_count++) {
        CHECK(step_count < MOST_STEPS);
        struct step *step = &steps[step_count];
        *step = (struct step){now.rip, now.rsp, false};
        bool defers = defers_stops();
        step->chosen = !(deferred && defers) && !is_late_lap(step);
        deferred = defers;
        take_step(step->pc);
    }
    // There the result is inverted already.
    steps[step_count - 1].chosen = false;
}

static void try_step(const struct step *step)
{
    size_t visits = 0;
    for (const struct step *other = steps; other <= step; other++)
        visits += other->pc == step->pc && other->sp == step->sp;
    last_tried = step->pc;
    if (step != steps) {
        set_breakpoint(step->pc);
        while (visits) {
            run_until(SIGTRAP);
            struct user_regs_struct now = registers();
            CHECK(now.rip != (uintptr_t)end_of_call); // else the call took another path this time
            visits -= now.rsp == step->sp;
        }
        set_breakpoint(0);
    }
    stand_for_cycles();
    run_until(SIGTRAP);
}

// The child inherits the place of its thread-local variables.
static void find_deferrals(uintptr_t offset)
{
    Dl_info library;
    void *map, *locals;
    CHECK(dladdr1(dlsym(NULL, "gleaner_collect"), &library, &map, RTLD_DL_LINKMAP));
    CHECK(dlinfo(map, RTLD_DI_TLS_DATA, &locals) == 0 && locals);
    deferrals_address = (uintptr_t)locals + offset + offsetof(struct gl_local, deferrals);
}

static NOINLINE void await_first_call(void)
{
    for (int signal = await_stop(); signal != SIGTRAP;)
        signal = resume(PTRACE_CONT, signal);
    CHECK(ptrace(PTRACE_SETOPTIONS, child, 0, PTRACE_O_TRACESYSGOOD | PTRACE_O_EXITKILL) == 0);
}

static void await_exit(void)
{
    int status = 0;
    do {
        long signal = WSTOPSIG(status) == SIGTRAP ? 0 : WSTOPSIG(status);
        CHECK(ptrace(PTRACE_CONT, child, 0, signal) == 0);
    } while (status = wait_status(child), WIFSTOPPED(status));
    if (status != 0)
        report_end(status);
}

// From one trap to the other. Returns false once no instruction is left. The registers that this
// reads stay out of the caller's frame, which later children inherit.
static NOINLINE bool follow_call(void)
{
    static size_t next, tried;
    if (!step_count) {
        list_steps();
        return true;
    }
    while (next < step_count && !steps[next].chosen)
        next++;
    if (next == step_count) {
        printf("%zu\n", tried);
        return false;
    }
    try_step(&steps[next++]);
    tried++;
    return true;
}

void step_through(struct trial trial, char **cycles_and_offset)
{
    find_deferrals(strtoul(cycles_and_offset[1], NULL, 0));
    steps = map_anonymous(MOST_STEPS * sizeof *steps, PROT_READ | PROT_WRITE, MAP_PRIVATE);
    CHECK(madvise(steps, MOST_STEPS * sizeof *steps, MADV_DONTFORK) == 0);
    shared = map_anonymous(sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED);
    while (!shared->finished) {
        CHECK(sem_init(&shared->wanted, 1, 0) == 0 && sem_init(&shared->done, 1, 0) == 0);
        child = fork();
        if (child == 0)
            run_trials(trial, strtoul(cycles_and_offset[0], NULL, 0));
        await_first_call();
        for (int traps = 0; traps < 2 * WARM_UPS && !trial.needs_new_process; traps++)
            run_until(SIGTRAP);
        bool more;
        while ((more = follow_call()) && !trial.needs_new_process)
            run_until(SIGTRAP);
        shared->finished = !more;
        await_exit();
    }
    exit(0);
}
