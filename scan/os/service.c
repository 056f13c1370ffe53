#include "scan/os/service.h"

#include "scan/os/bounds.h"
#include "scan/os/cpu.h"
#include "scan/os/descriptors.h"
#include "scan/os/own.h"
#include "scan/os/permits.h"
#include "scan/os/pipe_stall.h"
#include "scan/os/proxy.h"
#include "scan/os/signal.h"

#include <errno.h>
#include <linux/futex.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#define STACK_BYTES (256 * GL_KIB)
#define CONTROL_BLOCK_BYTES ((size_t)1024)
enum { SLOTS = GL_MARKERS_MAX + 8 };

struct gl_service {
    _Atomic bool taken;
    _Atomic int tid;                 /* from creation until the kernel has forgotten the thread */
    _Atomic uint32_t running;        /* the tid too, but cleared by the kernel at exit */
    _Atomic uint32_t broadcast_done; /* the serial of the last */
    char *stack;                     /* kept for the slot's next thread */
    bool has_copies;                 /* of its creator's descriptors, at its start */
    const char *name;
    void (*body)(void *);
    void *argument;
};

struct task {
    void (*run)(void *);
    void *argument;
};

static struct {
    struct gl_service slots[SLOTS];
    _Atomic unsigned slots_used;
    _Atomic uint64_t ended_cpu_ns;
    _Atomic bool forbidden;

    struct gl_service *first;
    struct task first_body;
    _Atomic uint32_t started; /* 1 on success, 2 on failure */

    bool (*_Atomic broadcast)(void);
    _Atomic uint32_t broadcast_serial;
    _Atomic bool broadcast_failed;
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

struct gl_service *gl_service_self(void)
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
        const struct gl_service *creator = gl_service_self(); /* it inherits what broadcasts did */
        service->broadcast_done = creator ? creator->broadcast_done : services.broadcast_serial;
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
    bool detached = gl_descriptors_detach(!gl_service_self()->has_copies);
    announce_start(detached);
    if (detached)
        services.first_body.run(services.first_body.argument);
}

bool gl_services_begin(void (*body)(void *), void *argument)
{
    GL_CHECK("service.control", !gl_on_service_thread());
    services.first_body = (struct task){.run = body, .argument = argument};
    services.started = 0;
    if (gl_proxy_start())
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
    GL_CHECK("service.control", !gl_on_service_thread());
    if (services.first)
        gl_service_join(services.first);
    services.first = NULL;
    gl_proxy_end();
}

bool gl_is_service_stack(uintptr_t address)
{
    return service_with_stack(address) != NULL;
}

bool gl_on_service_thread(void)
{
    return gl_service_self() != NULL;
}

static void detached_task_main(void *argument)
{
    const struct task *task = argument;
    gl_descriptors_detach(!gl_service_self()->has_copies);
    task->run(task->argument);
}

void gl_with_private_descriptors(void (*task)(void *), void *argument)
{
    struct gl_service *helper = NULL;
    struct task request = {.run = task, .argument = argument};
    if (!gl_on_service_thread() || gl_on_proxy())
        helper = start("gleaner-task", detached_task_main, &request, true);
    if (helper)
        gl_service_join(helper);
    else
        task(argument);
}

void gl_services_forbid(void)
{
    services.forbidden = true;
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
    struct gl_service *self = gl_service_self();
    uint32_t serial = services.broadcast_serial;
    if (!self || self->broadcast_done == serial)
        return;
    if (!services.broadcast())
        services.broadcast_failed = true;
    self->broadcast_done = serial;
    gl_futex_wake_all(&self->broadcast_done);
}

bool gl_services_each(bool (*broadcast)(void))
{
    GL_CHECK("service.control", !gl_on_service_thread());
    services.broadcast = broadcast;
    services.broadcast_failed = false;
    uint32_t serial = ++services.broadcast_serial;
    siginfo_t info = {.si_signo = GL_STOP_SIGNAL, .si_code = SI_TIMER};
    for (unsigned i = 0; i < services.slots_used; i++) {
        struct gl_service *service = &services.slots[i];
        for (uint32_t done; service->running && (done = service->broadcast_done) != serial;) {
            int tid = (int)service->running;
            /* With the queue of signals full, kill still gets through, to this thread first. */
            if (gl_signal_thread((int)gl_sys(SYS_getpid), tid, &info) == -EAGAIN)
                gl_sys(SYS_kill, tid, GL_STOP_SIGNAL);
            gl_futex_wait(&service->broadcast_done, done, GL_MS);
        }
    }
    return !services.broadcast_failed;
}

void gl_services_forget(void)
{
    for (unsigned i = 0; i < services.slots_used; i++)
        services.slots[i] = (struct gl_service){.stack = services.slots[i].stack};
    services.first = NULL;
    gl_proxy_forget();
    gl_pipe_calls_end();
    services.ended_cpu_ns = 0;
}
