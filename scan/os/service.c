#include "scan/os/service.h"

#include "scan/os/bounds.h"
#include "scan/os/cpu.h"
#include "scan/os/descriptors.h"
#include "scan/os/own.h"
#include "scan/os/permits.h"
#include "scan/os/signal.h"

#include <errno.h>
#include <linux/futex.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#define STACK_BYTES (256 * GL_KIB)
#define CONTROL_BLOCK_BYTES ((size_t)1024)
#define CLERK_PATIENCE (100 * GL_MS)
#define GIVEN_UP UINT64_MAX
enum { SLOTS = GL_MARKERS_MAX + 8 };

struct gl_service {
    _Atomic bool taken;
    _Atomic int tid;            /* from creation until the kernel has forgotten the thread */
    _Atomic uint32_t running;   /* the tid too, but cleared by the kernel at exit */
    _Atomic uint32_t task_done; /* the serial of the last */
    char *stack;                /* kept for the slot's next thread */
    bool has_copies;            /* of its creator's descriptors, at its start */
    const char *name;
    void (*body)(void *);
    void *argument;
};

struct errand {
    void (*run)(void *);
    void *argument;
    _Atomic uint32_t done;
};

static struct {
    struct gl_service slots[SLOTS];
    _Atomic unsigned slots_used;
    _Atomic uint64_t ended_cpu_ns;
    _Atomic bool forbidden, without_clerk;

    struct gl_service *clerk, *first;
    struct errand first_body;
    _Atomic uint32_t started; /* 1 on success, 2 on failure */

    struct gl_lock errand_lock;
    struct errand *_Atomic errand;
    _Atomic uint32_t clerk_bell;
    _Atomic bool clerk_dismissed;
    _Atomic uint64_t asking_since_ns;  /* 0 unless the clerk is in gl_unread_bytes; or GIVEN_UP */
    _Atomic uint64_t at_pipe_since_ns; /* or 0 */
    void *clerk_loop[5];               /* for __builtin_setjmp */

    bool (*_Atomic task)(void);
    _Atomic uint32_t task_serial;
    _Atomic bool task_failed;
} services;

static struct gl_service *service_with_stack(uintptr_t address)
{
    if (!gl_range_has(gl_area_range(gl_own_area()), address))
        return NULL;
    for (unsigned i = 0; i < services.slots_used; i++)
        if (address - (uintptr_t)services.slots[i].stack < STACK_BYTES)
            return &services.slots[i];
    return NULL;
}

static struct gl_service *current_service(void)
{
    return service_with_stack(gl_cpu_thread_pointer());
}

static void service_main(void *argument)
{
    struct gl_service *service = argument;
    gl_sys(SYS_prctl, PR_SET_NAME, service->name);
    gl_sys(SYS_prctl, PR_SET_TIMERSLACK, GL_US);
    /* A real-time policy inherited from the creator would let marking starve the program. */
    if (gl_sys(SYS_sched_getscheduler, 0) != SCHED_OTHER)
        gl_sys(SYS_sched_setscheduler, 0, SCHED_OTHER, &(struct sched_param){0});
    gl_signal_mask(SIG_SETMASK, ~GL_SIGNAL_BIT(GL_STOP_SIGNAL));
    service->body(service->argument);
    services.ended_cpu_ns += gl_clock_ns(CLOCK_THREAD_CPUTIME_ID);
}

static struct gl_service *take_slot(void)
{
    for (unsigned i = 0; i < SLOTS; i++) {
        if (atomic_exchange(&services.slots[i].taken, true))
            continue;
        for (unsigned used = services.slots_used; used <= i;)
            atomic_compare_exchange_weak(&services.slots_used, &used, i + 1);
        return &services.slots[i];
    }
    return NULL;
}

static bool may_start(void)
{
    if (services.forbidden)
        return false;
    if (!gl_on_service_thread())
        gl_permits_review();
    return gl_permits_call(SYS_clone);
}

/* With `detaches`, the body must begin with gl_descriptors_detach. */
static struct gl_service *start(const char *name, void (*body)(void *), void *argument,
                                bool detaches)
{
    struct gl_service *service = may_start() ? take_slot() : NULL;
    if (!service)
        return NULL;
    if (!service->stack)
        service->stack = gl_own_alloc(STACK_BYTES);
    long tid = -ENOMEM;
    if (service->stack) {
        service->name = name;
        service->body = body;
        service->argument = argument;
        uintptr_t *block = (uintptr_t *)(service->stack + STACK_BYTES - CONTROL_BLOCK_BYTES);
        gl_cpu_fake_control_block(block);
        uint64_t mask = gl_signal_mask(SIG_SETMASK, GL_ALL_SIGNALS);
        const struct gl_service *creator = current_service(); /* it inherits what tasks did */
        service->task_done = creator ? creator->task_done : services.task_serial;
        service->has_copies = detaches && !gl_descriptors_can_unshare();
        unsigned long flags = GL_THREAD_FLAGS ^ (service->has_copies ? CLONE_FILES : 0);
        tid = gl_cpu_clone(flags, block, &service->running, block, service_main, service);
        gl_signal_mask(SIG_SETMASK, mask);
    }
    if (tid < 0) {
        service->taken = false;
        return NULL;
    }
    service->tid = (int)tid;
    return service;
}

struct gl_service *gl_service_start(const char *name, void (*body)(void *), void *argument)
{
    return start(name, body, argument, false);
}

void gl_service_join(struct gl_service *service)
{
    /* The kernel's wake-up at exit is not a private one. */
    for (uint32_t tid; (tid = service->running) != 0;)
        gl_sys(SYS_futex, &service->running, FUTEX_WAIT, tid, NULL);
    /* unshare and the count of threads see it for a moment longer; under a tracer, for longer. */
    long pid = gl_sys(SYS_getpid);
    for (int i = 0; i < 5000 && gl_sys(SYS_tgkill, pid, service->tid, 0) == 0; i++)
        gl_sleep_ns(10 * GL_US);
    service->tid = 0;
    service->taken = false;
}

static void announce_start(bool success)
{
    services.started = success ? 1 : 2;
    gl_futex_wake_all(&services.started);
}

static void first_main(void *unused)
{
    (void)unused;
    bool detached = gl_descriptors_detach(!current_service()->has_copies);
    announce_start(detached);
    if (detached)
        services.first_body.run(services.first_body.argument);
}

static void clerk_main(void *unused)
{
    (void)unused;
    (void)__builtin_setjmp(services.clerk_loop);
    for (;;) {
        uint32_t bell = services.clerk_bell;
        struct errand *errand = atomic_exchange(&services.errand, NULL);
        if (errand) {
            errand->run(errand->argument);
            errand->done = 1;
            gl_futex_wake_all(&errand->done);
        } else if (services.clerk_dismissed) {
            return;
        } else {
            gl_futex_wait(&services.clerk_bell, bell, GL_FOREVER);
        }
    }
}

static void ring_clerk(void)
{
    services.clerk_bell++;
    gl_futex_wake_all(&services.clerk_bell);
}

bool gl_services_hire_clerk(void)
{
    services.clerk_dismissed = false;
    if (!services.clerk && !services.without_clerk)
        services.clerk = gl_service_start("gleaner-clerk", clerk_main, NULL);
    return services.clerk || services.without_clerk;
}

void gl_services_dismiss_clerk(void)
{
    services.clerk_dismissed = true;
    ring_clerk();
    if (services.clerk)
        gl_service_join(services.clerk);
    services.clerk = NULL;
}

bool gl_services_begin(void (*body)(void *), void *argument)
{
    services.first_body = (struct errand){.run = body, .argument = argument};
    services.started = 0;
    if (gl_services_hire_clerk())
        services.first = start("gleaner", first_main, NULL, true);
    while (services.first && !services.started)
        gl_spin_then_wait(&services.started, 0, GL_FOREVER);
    if (services.started == 1)
        return true;
    gl_services_end();
    return false;
}

void gl_services_end(void)
{
    if (services.first)
        gl_service_join(services.first);
    services.first = NULL;
    gl_services_dismiss_clerk();
}

bool gl_is_service_stack(uintptr_t address)
{
    return service_with_stack(address) != NULL;
}

bool gl_on_service_thread(void)
{
    return current_service() != NULL;
}

bool gl_on_clerk(void)
{
    return services.clerk && current_service() == services.clerk;
}

long gl_unread_bytes(int fd)
{
    int bytes = 0;
    bool on_clerk = gl_on_clerk();
    if (on_clerk)
        services.asking_since_ns = gl_now_ns();
    long result = gl_sys(SYS_ioctl, fd, FIONREAD, &bytes);
    if (on_clerk && atomic_exchange(&services.asking_since_ns, 0) == GIVEN_UP)
        __builtin_longjmp(services.clerk_loop, 1); /* the errand's memory is gone */
    return result < 0 ? result : (unsigned)bytes;
}

void gl_services_risk_pipe(bool begins)
{
    services.at_pipe_since_ns = begins ? gl_now_ns() : 0;
}

bool gl_services_are_stuck(void)
{
    uint64_t since_ns = services.at_pipe_since_ns;
    return since_ns && gl_now_ns() - since_ns > CLERK_PATIENCE;
}

bool gl_services_await_pipe(void)
{
    while (services.at_pipe_since_ns && !gl_services_are_stuck())
        gl_sleep_ns(GL_MS);
    return !gl_services_are_stuck();
}

static bool give_up_on_clerk(void)
{
    uint64_t since_ns = services.asking_since_ns;
    return since_ns && gl_now_ns() - since_ns > CLERK_PATIENCE &&
           atomic_compare_exchange_strong(&services.asking_since_ns, &since_ns, GIVEN_UP);
}

bool gl_with_program_descriptors(void (*errand)(void *), void *argument)
{
    if (!gl_on_service_thread() || gl_on_clerk()) {
        errand(argument);
        return true;
    }
    struct errand request = {.run = errand, .argument = argument};
    gl_lock(&services.errand_lock);
    if (services.clerk && services.asking_since_ns != GIVEN_UP) {
        services.errand = &request;
        ring_clerk();
        while (!request.done && !give_up_on_clerk())
            gl_futex_wait(&request.done, 0, CLERK_PATIENCE / 4);
    }
    gl_unlock(&services.errand_lock);
    return request.done;
}

static void detached_errand_main(void *argument)
{
    const struct errand *errand = argument;
    gl_descriptors_detach(!current_service()->has_copies);
    errand->run(errand->argument);
}

void gl_with_private_descriptors(void (*errand)(void *), void *argument)
{
    struct gl_service *self = current_service(), *helper = NULL;
    struct errand request = {.run = errand, .argument = argument};
    if (!self || self == services.clerk)
        helper = start("gleaner-errand", detached_errand_main, &request, true);
    if (helper)
        gl_service_join(helper);
    else
        errand(argument);
}

void gl_services_forbid(void)
{
    services.forbidden = true;
}

void gl_services_do_without_clerk(void)
{
    services.without_clerk = true;
}

bool gl_is_service(int tid)
{
    for (unsigned i = 0; i < services.slots_used; i++)
        if (services.slots[i].tid == tid || services.slots[i].running == (uint32_t)tid)
            return true;
    return false;
}

unsigned gl_service_count(void)
{
    unsigned count = 0;
    for (unsigned i = 0; i < services.slots_used; i++)
        count += services.slots[i].running != 0;
    return count;
}

uint64_t gl_services_cpu_ns(void)
{
    enum { PER_THREAD_SCHEDULER_CLOCK = 6 };
    uint64_t total = services.ended_cpu_ns;
    for (unsigned i = 0; i < services.slots_used; i++) {
        uint32_t tid = services.slots[i].running;
        if (tid)
            total += gl_clock_ns((int)(~tid << 3 | PER_THREAD_SCHEDULER_CLOCK));
    }
    return total;
}

void gl_service_on_signal(void)
{
    struct gl_service *self = current_service();
    uint32_t serial = services.task_serial;
    if (!self || self->task_done == serial)
        return;
    if (!services.task())
        services.task_failed = true;
    self->task_done = serial;
    gl_futex_wake_all(&self->task_done);
}

bool gl_services_each(bool (*task)(void))
{
    services.task = task;
    services.task_failed = false;
    uint32_t serial = ++services.task_serial;
    siginfo_t info = {.si_signo = GL_STOP_SIGNAL, .si_code = SI_TIMER};
    for (unsigned i = 0; i < services.slots_used; i++) {
        struct gl_service *service = &services.slots[i];
        for (uint32_t done; service->running && (done = service->task_done) != serial;) {
            int tid = (int)service->running;
            /* With the queue of signals full, kill still gets through, to this thread first. */
            if (gl_signal_thread((int)gl_sys(SYS_getpid), tid, &info) == -EAGAIN)
                gl_sys(SYS_kill, tid, GL_STOP_SIGNAL);
            gl_futex_wait(&service->task_done, done, GL_MS);
        }
    }
    return !services.task_failed;
}

void gl_services_forget(void)
{
    for (unsigned i = 0; i < services.slots_used; i++)
        services.slots[i] = (struct gl_service){.stack = services.slots[i].stack};
    services.clerk = services.first = NULL;
    services.errand = NULL;
    services.asking_since_ns = services.at_pipe_since_ns = 0;
    services.errand_lock = (struct gl_lock){0};
    services.ended_cpu_ns = 0;
}
