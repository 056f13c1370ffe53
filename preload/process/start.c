#include "preload/process/start.h"

#include "preload/host/lineage.h"
#include "preload/host/names.h"
#include "preload/linker/glibc.h"
#include "preload/linker/loaded.h"
#include "preload/linker/operators.h"
#include "preload/linker/rebinding.h"
#include "preload/linker/symbols.h"
#include "preload/process/exit.h"
#include "preload/process/fork.h"
#include "preload/process/program_threads.h"
#include "preload/reporting/census.h"
#include "preload/reporting/control_socket.h"
#include "preload/reporting/history.h"
#include "preload/reporting/output_files.h"
#include "preload/reporting/replies.h"
#include "preload/reporting/saver.h"
#include "preload/resources/descriptors.h"
#include "preload/stacks/sampler.h"
#include "preload/waits/streams.h"
#include "scan/os/log.h"
#include "scan/os/own.h"
#include "scan/os/permits.h"
#include "scan/runtime/collector.h"
#include "scan/threads/waiters.h"

#include <errno.h>
#include <sys/auxv.h>
#include <sys/mman.h>

/* Beyond this size, erasing a reused block costs more than the garbage that it might keep. */
#define CLEAR_LIMIT (32 * GL_KIB)
#define RSEQ_OFFSET "__rseq_offset"

static bool never_ready;
bool *gl_started = &never_ready;

static bool begun; /* start-up has been entered */
static bool idle;  /* the library is only an allocator */

/* A flag on a page that the kernel zeroes in a forked child. Our fork handlers set it again, so a
 * child that finds it false was forked without them. */
static bool *flag_lost_in_fork(void)
{
    static bool always_ready;
    const size_t page_aligned = 32 * GL_KIB;
    bool *flag = gl_own_alloc(page_aligned);
    if (!flag)
        return &always_ready;
    gl_sys(SYS_madvise, flag, GL_PAGE, MADV_WIPEONFORK);
    return flag;
}

static struct gl_range own_data(void)
{
    /* NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's */
    extern const Elf64_Ehdr __ehdr_start __attribute__((visibility("hidden")));
    uintptr_t base = (uintptr_t)&__ehdr_start;
    const Elf64_Phdr *segments = (const Elf64_Phdr *)(base + __ehdr_start.e_phoff);
    struct gl_range image = {base, base};
    for (size_t i = 0; i < __ehdr_start.e_phnum; i++)
        if (segments[i].p_type == PT_LOAD)
            image.end = base + segments[i].p_vaddr + segments[i].p_memsz;
    return gl_range_pages(image);
}

/* Leaves a plain allocator, which starts no thread and takes no signal. */
static void stay_idle(const char *reason)
{
    idle = true;
    gl_log("%s; running without reclaiming", reason);
    gl_collector_retire(reason, gl_write_stats);
}

/* From glibc 2.35 on, the kernel writes there whenever a thread is preempted. */
static void find_rseq_area(void)
{
    const ptrdiff_t *offset =
        gl_symbol_in(gl_module_with(gl_own_module(), RSEQ_OFFSET), RSEQ_OFFSET);
    gl_threads_set_rseq_offset(offset ? *offset : 0);
}

static void start_serving(void)
{
    gl_control_open();
    gl_saver_begin();
}

static void end_serving(void)
{
    gl_saver_end();
    gl_control_close();
}

static void begin(void)
{
    int saved_errno = errno;
    char error[512];
    bool interposed = gl_is_interposed();
    /* In a setuid program the environment belongs to someone else. */
    const char *text =
        getauxval(AT_SECURE) || !interposed ? NULL : gl_environment("GLEANER_OPTIONS");
    gl_options_default(&gl_options);
    bool valid = !text || gl_options_parse(&gl_options, text, error, sizeof error);
    gl_threads_init();
    gl_permits_init();
    gl_names_init();
    gl_lineage_start();
    if (interposed) {
        gl_choose_operators();
        gl_glibc_withdraw_newer();
        find_rseq_area();
    } else if (gl_own_module()) { /* NULL in a namespace of dlmopen's */
        gl_withdraw_symbols("");
    }

    gl_waiters_set_exact(gl_options.mode != GL_MODE_PARK);
    gl_heap_init(&gl_heap);
    gl_heap.honours_free = gl_options.free == GL_FREE_NOW || !valid;
    gl_heap.keeps_samples = gl_options.stacks == GL_STACKS_ALL;
    bool gives_back = gl_options.mode == GL_MODE_COLLECT || gl_options.mode == GL_MODE_PARK;
    if (gives_back && gl_options.stacks == GL_STACKS_OFF && !gl_options.verify)
        gl_heap.clear_limit = CLEAR_LIMIT;
    gl_stats_start(&gl_options);
    gl_collector_init(&(struct gl_collector_setup){.heap = &gl_heap,
                                                   .options = &gl_options,
                                                   .own_data = own_data(),
                                                   .observer = &gl_history_sweep_observer,
                                                   .store = gl_store_path(),
                                                   .used = gl_history_add_use,
                                                   .arrived = start_serving,
                                                   .leaving = end_serving,
                                                   .cycled = gl_after_cycle});
    if (!valid) {
        gl_collector_halt("an option is not valid");
        gl_log("%s; running without reclaiming", error);
    }
    const char *objection = interposed ? gl_glibc_objection() : "the library was not preloaded";
    if (!objection && gl_options.mode == GL_MODE_COLLECT && !gl_glibc_scrambles_as_known())
        objection = "this glibc hides the pointers in a jmp_buf in an unknown way";
    gl_started = flag_lost_in_fork();
    *gl_started = true;
    if (objection)
        stay_idle(objection);
    errno = saved_errno;
}

void gl_retire_if_filtered(void)
{
    const char *objection = gl_collector_retired() ? NULL : gl_permits_objection();
    if (objection)
        gl_collector_retire(objection, gl_write_stats);
}

void gl_start_slowly(void)
{
    if (begun) {
        if (gl_started != &never_ready)
            gl_adopt_bare_fork();
        return;
    }
    begun = true; /* there is one thread: creating another allocates */
    begin();
}

/* glibc passes a constructor the arguments of main. */
__attribute__((constructor)) static void start_up(int argument_count, char **arguments)
{
    gl_ensure_started();
    gl_publish_root_pid();
    gl_wrap_stdio();
    gl_watch_forks();
    if (idle)
        return;
    gl_watch_deaths();
    gl_loaded_init();
    gl_replies_start();
    gl_census_start(argument_count, arguments);
    gl_sampler_start();
    if (gl_stack_table_is_open())
        gl_descriptors_start();
    gl_output_files_start();
    gl_saver_init();
    if (gl_options.save[0])
        gl_collector_start();
    else
        gl_collector_start_if_wanted();
}
