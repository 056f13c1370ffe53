#include "preload/reporting/saver.h"

#include "preload/host/host.h"
#include "preload/host/lineage.h"
#include "preload/host/names.h"
#include "preload/reporting/replies.h"
#include "preload/reporting/saved_files.h"
#include "scan/os/log.h"
#include "scan/os/proc.h"
#include "scan/os/service.h"
#include "scan/runtime/collector.h"
#include "scan/runtime/shortage.h"

#include <sys/mman.h>
#include <sys/resource.h>

#define LOOK_NS (100 * GL_MS)
#define LEAST_STEP (32 * GL_MIB)
#define FAILURE_GAP_NS (10 * GL_SECOND)
#define LARGEST_RESERVE (256 * GL_MIB)
enum { REST_PER_REPORT = 3, RESERVED_SHARE = 16 };

static const char *directory;

static struct {
    struct gl_service *thread;
    _Atomic uint32_t leaving;
    uint64_t due_ns, due_bytes; /* the thread's; 0 before it has ever run */
    _Atomic uint64_t failed_ns; /* when an allocation last failed and was reported on */
    bool complained;
} saver;

/* Addresses for the report on the first shortage, which would find none. The program gets what that
 * leaves of them. */
static _Atomic uintptr_t reserve;
static _Atomic size_t reserve_bytes;

static void keep_reserve(void)
{
    struct rlimit space = {RLIM_INFINITY, 0}, data = {RLIM_INFINITY, 0};
    if (reserve || saver.failed_ns)
        return;
    gl_sys(SYS_getrlimit, RLIMIT_AS, &space);
    gl_sys(SYS_getrlimit, RLIMIT_DATA, &data);
    size_t limit = gl_min(space.rlim_cur, data.rlim_cur);
    if (limit == RLIM_INFINITY)
        return;
    reserve_bytes = gl_min(limit / RESERVED_SHARE, LARGEST_RESERVE);
    long start = gl_sys(SYS_mmap, 0, reserve_bytes, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    reserve = start > 0 ? (uintptr_t)start : 0;
}

/* On the collector's thread. */
static void save(void *cause)
{
    struct gl_reply reply = gl_reply_to_save(*(enum gl_cause *)cause);
    const char *problem = reply.fd < 0 ? reply.reason : gl_saved_files_add(directory, reply);
    if (problem && !saver.complained)
        gl_log("cannot save a report in %s: %s", directory, problem);
    saver.complained = problem != NULL;
    gl_close(&reply.fd);
}

/* The program often ends right after the failure, so its thread waits for the report. */
static bool on_shortage(void)
{
    uint64_t now_ns = gl_now_ns(), last_ns = saver.failed_ns;
    if ((last_ns && now_ns - last_ns < FAILURE_GAP_NS) ||
        !atomic_compare_exchange_strong(&saver.failed_ns, &last_ns, now_ns))
        return false;
    uintptr_t start = atomic_exchange(&reserve, 0);
    if (start)
        gl_sys(SYS_munmap, start, reserve_bytes);
    gl_between_cycles(save, &(enum gl_cause){GL_CAUSE_NO_MEMORY});
    saver.failed_ns = gl_now_ns();
    return start != 0;
}

static uint64_t resident_bytes(void)
{
    return gl_proc_stat_number(GL_STAT_RESIDENT_PAGES) * GL_PAGE;
}

static uint64_t threshold_above(uint64_t bytes)
{
    uint64_t step = gl_options.save_step_bytes;
    if (step == GL_OFF)
        return GL_OFF;
    return step ? (bytes / step + 1) * step : bytes + gl_max(bytes / 4, LEAST_STEP);
}

/* The workers of one server start together, and should not all be cloned together. */
static void set_first_times(void)
{
    uint64_t period_ns = gl_options.save_every_ns;
    saver.due_ns = period_ns == GL_OFF
                       ? GL_OFF
                       : gl_now_ns() + period_ns / 2 + (gl_lineage.id >> 8) % period_ns;
    saver.due_bytes = threshold_above(resident_bytes());
}

static void watch(void *unused)
{
    (void)unused;
    if (!saver.due_ns)
        set_first_times();
    for (uint64_t rest_ns = LOOK_NS; !saver.leaving;) {
        keep_reserve();
        gl_futex_wait(&saver.leaving, 0, rest_ns);
        uint64_t start_ns = gl_now_ns(), bytes = resident_bytes();
        bool grown = bytes >= saver.due_bytes;
        rest_ns = LOOK_NS;
        if (saver.leaving || (!grown && start_ns < saver.due_ns) ||
            gl_between_cycles(save, &(enum gl_cause){grown ? GL_CAUSE_GROWTH : GL_CAUSE_TIMER}))
            continue;
        if (grown)
            saver.due_bytes = threshold_above(bytes);
        else
            saver.due_ns = start_ns + gl_options.save_every_ns;
        rest_ns = gl_max(LOOK_NS, REST_PER_REPORT * (gl_now_ns() - start_ns));
    }
}

void gl_saver_init(void)
{
    if (!gl_options.save[0])
        return;
    directory = gl_save_path();
    keep_reserve();
    gl_shortage_watch(on_shortage);
}

void gl_saver_begin(void)
{
    if (!directory)
        return;
    saver.leaving = false;
    saver.thread = gl_service_start("gleaner-save", watch, NULL);
    if (!saver.thread)
        gl_log("cannot start the thread that saves reports");
}

void gl_saver_end(void)
{
    if (!saver.thread)
        return;
    saver.leaving = true;
    gl_futex_wake_all(&saver.leaving);
    gl_service_join(saver.thread);
    saver.thread = NULL;
}

void gl_saver_after_fork(void)
{
    if (directory)
        memset(&saver, 0, sizeof saver);
}
