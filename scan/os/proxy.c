#include "scan/os/proxy.h"

#include "scan/os/lock.h"
#include "scan/os/pipe_stall.h"
#include "scan/os/service.h"

#include <sys/ioctl.h>

#define ABANDONED UINT64_MAX

struct task {
    void (*run)(void *);
    void *argument;
    _Atomic uint32_t done;
};

static struct {
    struct gl_service *thread;
    _Atomic bool forbidden, ending;
    struct gl_lock lock;
    struct task *_Atomic task;
    _Atomic uint32_t wakeups;
    _Atomic uint64_t asking_since_ns; /* 0 outside gl_unread_bytes; or ABANDONED */
    void *loop[5];                    /* for __builtin_setjmp */
} proxy;

static void proxy_main(void *unused)
{
    (void)unused;
    (void)__builtin_setjmp(proxy.loop);
    for (;;) {
        uint32_t wakeups = proxy.wakeups;
        struct task *task = atomic_exchange(&proxy.task, NULL);
        if (task) {
            task->run(task->argument);
            task->done = 1;
            gl_futex_wake_all(&task->done);
        } else if (proxy.ending) {
            return;
        } else {
            gl_futex_wait(&proxy.wakeups, wakeups, GL_FOREVER);
        }
    }
}

static void wake(void)
{
    proxy.wakeups++;
    gl_futex_wake_all(&proxy.wakeups);
}

bool gl_proxy_start(void)
{
    GL_CHECK("proxy.control", !gl_on_service_thread());
    proxy.ending = false;
    if (!proxy.thread && !proxy.forbidden)
        proxy.thread = gl_service_start("gleaner-proxy", proxy_main, NULL);
    return proxy.thread || proxy.forbidden;
}

void gl_proxy_end(void)
{
    GL_CHECK("proxy.control", !gl_on_service_thread());
    proxy.ending = true;
    wake();
    if (proxy.thread)
        gl_service_join(proxy.thread);
    proxy.thread = NULL;
}

void gl_proxy_forbid(void)
{
    proxy.forbidden = true;
}

bool gl_on_proxy(void)
{
    return proxy.thread && gl_service_self() == proxy.thread;
}

long gl_unread_bytes(int fd)
{
    int bytes = 0;
    bool on_proxy = gl_on_proxy();
    GL_CHECK("proxy.unlocked", !on_proxy || gl_may_lock(NULL, GL_RANK_COLLECTOR));
    if (on_proxy)
        proxy.asking_since_ns = gl_now_ns();
    long result = gl_sys(SYS_ioctl, fd, FIONREAD, &bytes);
    if (on_proxy && atomic_exchange(&proxy.asking_since_ns, 0) == ABANDONED)
        __builtin_longjmp(proxy.loop, 1); /* the task's memory is gone */
    return result < 0 ? result : (unsigned)bytes;
}

static bool abandon_if_stalled(void)
{
    uint64_t since_ns = proxy.asking_since_ns;
    return since_ns && gl_now_ns() - since_ns > GL_PIPE_PATIENCE &&
           atomic_compare_exchange_strong(&proxy.asking_since_ns, &since_ns, ABANDONED);
}

bool gl_with_program_descriptors(void (*task)(void *), void *argument)
{
    if (!gl_on_service_thread() || gl_on_proxy()) {
        task(argument);
        return true;
    }
    struct task request = {.run = task, .argument = argument};
    gl_lock(&proxy.lock, GL_RANK_PROXY);
    if (proxy.thread && proxy.asking_since_ns != ABANDONED) {
        proxy.task = &request;
        wake();
        while (!request.done && !abandon_if_stalled())
            gl_futex_wait(&request.done, 0, GL_PIPE_PATIENCE / 4);
    }
    gl_unlock(&proxy.lock);
    return request.done;
}

void gl_proxy_forget(void)
{
    proxy.thread = NULL;
    proxy.task = NULL;
    proxy.asking_since_ns = 0;
    proxy.lock = (struct gl_lock){0};
}
