/* start.c - reading the options and setting the library up, in the first call that needs it. */
#include "preload/host/host.h"
#include "preload/linker/glibc.h"
#include "preload/linker/loaded.h"
#include "preload/linker/operators.h"
#include "preload/linker/symbols.h"
#include "preload/process/exit.h"
#include "preload/process/fork.h"
#include "preload/process/program_threads.h"
#include "preload/reporting/control_socket.h"
#include "preload/reporting/history.h"
#include "preload/reporting/output_files.h"
#include "preload/reporting/replies.h"
#include "preload/stacks/sampler.h"
#include "preload/waits/blocking.h"
#include "scan/os/log.h"
#include "scan/os/own.h"
#include "scan/os/permits.h"
#include "scan/os/text.h"
#include "scan/runtime/collector.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <unistd.h>

/* Beyond this size, erasing a reused block costs more than the garbage that it might keep. */
#define CLEAR_LIMIT (32 * GL_KIB)
#define ROOT_PID "GLEANER_ROOT_PID"
#define RSEQ_OFFSET "__rseq_offset"

struct gl_heap gl_heap;
struct gl_options gl_options;

static bool never_ready;
bool *gl_host_ready = &never_ready;

static struct {
    bool begun, always_ready, idle;
    int root_pid;
    char program[64];
    char directory[GL_PATH_MAX];
    char store[2 * GL_PATH_MAX];
} host;

/* Not getenv: a program may bring its own, which is not ready yet. */
static const char *variable(const char *name)
{
    extern uintptr_t *initial_stack __asm__("__libc_stack_end");
    size_t length = strlen(name);
    char **entry = environ ? environ : (char **)(initial_stack + initial_stack[0] + 2);
    for (; *entry; entry++)
        if (!strncmp(*entry, name, length) && (*entry)[length] == '=')
            return *entry + length + 1;
    return NULL;
}

const char *gl_program_name(void)
{
    return host.program;
}

bool gl_output_path(const char *pattern, char *path, size_t size)
{
    int pid = (int)gl_sys(SYS_getpid);
    size_t used =
        pattern[0] == '/' || !host.directory[0] ? 0 : gl_format(path, size, "%s/", host.directory);
    return gl_options_expand_path(pattern, pid, host.program, pid != host.root_pid, path + used,
                                  size - used);
}

void gl_name_log(void)
{
    char path[GL_PATH_MAX];
    if (gl_options.log[0] && gl_output_path(gl_options.log, path, sizeof path))
        gl_log_set_file(path);
}

static bool names_files(void)
{
    return gl_options.log[0] || gl_options.stats[0] || gl_options.dump[0] || gl_options.events[0];
}

static void learn_names(void)
{
    const char *path = (const char *)getauxval(AT_EXECFN),
               *slash = path ? strrchr(path, '/') : NULL;
    const char *name = program_invocation_short_name;
    if (!name || !*name)
        name = slash ? slash + 1 : path;
    gl_format(host.program, sizeof host.program, "%s", name ? name : "");
    if (!names_files())
        return;
    const char *root = variable(ROOT_PID);
    host.root_pid = root ? (int)gl_read_number(&root, 10) : gl_threads_pid();
    if (gl_sys(SYS_getcwd, host.directory, sizeof host.directory) < 0)
        host.directory[0] = '\0';
    gl_name_log();
}

static const char *store_directory(void)
{
    if (!gl_options.store[0] || gl_options.store[0] == '/')
        return gl_options.store[0] ? gl_options.store : GL_DEFAULT_STORE;
    size_t used = gl_sys(SYS_getcwd, host.store, GL_PATH_MAX) < 0 ? 0 : strlen(host.store);
    gl_format(host.store + used, sizeof host.store - used, "%s%s", used ? "/" : "",
              gl_options.store);
    return host.store;
}

/* The kernel zeroes this flag in a child, which shows a fork that ran no handlers. */
static bool *flag_lost_in_fork(void)
{
    const size_t page_aligned = 32 * GL_KIB;
    bool *flag = gl_own_alloc(page_aligned);
    if (!flag)
        return &host.always_ready;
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
    host.idle = true;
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

static void begin(void)
{
    int saved_errno = errno;
    char error[512];
    bool interposed = gl_is_interposed();
    /* In a setuid program the environment belongs to someone else. */
    const char *text = getauxval(AT_SECURE) || !interposed ? NULL : variable("GLEANER_OPTIONS");
    gl_options_default(&gl_options);
    bool valid = !text || gl_options_parse(&gl_options, text, error, sizeof error);
    gl_threads_init();
    gl_permits_init();
    learn_names();
    if (interposed) {
        gl_choose_operators();
        gl_glibc_withdraw_newer();
        find_rseq_area();
    } else if (gl_own_module()) { /* dlmopen's are not on the list */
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
                                                   .store = store_directory(),
                                                   .used = gl_history_add_use,
                                                   .arrived = gl_control_open,
                                                   .leaving = gl_control_close,
                                                   .cycled = gl_after_cycle});
    if (!valid) {
        gl_collector_halt("an option is not valid");
        gl_log("%s; running without reclaiming", error);
    }
    const char *objection = interposed ? gl_glibc_objection() : "the library was not preloaded";
    if (!objection && gl_options.mode == GL_MODE_COLLECT && !gl_glibc_scrambles_as_known())
        objection = "this glibc hides the pointers in a jmp_buf in an unknown way";
    gl_host_ready = flag_lost_in_fork();
    *gl_host_ready = true;
    if (objection)
        stay_idle(objection);
    errno = saved_errno;
}

void gl_host_init_slowly(void)
{
    if (host.begun) {
        if (gl_host_ready != &never_ready)
            gl_adopt_bare_fork();
        return;
    }
    host.begun = true; /* there is one thread: creating another allocates */
    begin();
}

/* So that descendants add their pid to file names. Not setenv, for the reason above. */
static void publish_root_pid(void)
{
    static char entry[sizeof ROOT_PID + 16];
    size_t count = 0;
    while (environ[count])
        count++;
    char **extended = (char **)calloc(count + 2, sizeof *extended);
    if (!extended)
        return;
    gl_format(entry, sizeof entry, ROOT_PID "=%d", host.root_pid);
    memcpy((void *)extended, (void *)environ, count * sizeof *extended);
    extended[count] = entry;
    environ = extended;
}

__attribute__((constructor)) static void start_up(void)
{
    gl_host_init();
    if (names_files() && environ && !variable(ROOT_PID))
        publish_root_pid();
    gl_wrap_stdio();
    gl_watch_forks();
    if (gl_is_interposed())
        gl_watch_forks();
    if (host.idle)
        return;
    gl_watch_deaths();
    gl_loaded_init();
    gl_replies_start();
    gl_sampler_start();
    gl_collector_start_if_wanted();
}
