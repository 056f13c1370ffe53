#include "preload/linker/glibc.h"

#include "preload/linker/rebinding.h"
#include "preload/linker/symbols.h"
#include "scan/os/cpu.h"
#include "scan/os/signal.h"
#include "scan/os/text.h"

#include <dlfcn.h>
#include <errno.h>
#include <gnu/libc-version.h>
#include <setjmp.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

bool gl_glibc_since(unsigned minor)
{
    const char *text = gnu_get_libc_version();
    if (gl_read_number(&text, 10) > 2)
        return true;
    text++;
    return gl_read_number(&text, 10) >= minor;
}

static bool reserves_stop_signal(void)
{
    sigset_t all;
    sigfillset(&all);
    return SIGRTMIN > GL_STOP_SIGNAL && !(all.__val[0] & GL_SIGNAL_BIT(GL_STOP_SIGNAL));
}

/* The kernel puts the random bytes above the arguments, and those above every frame. */
static bool knows_main_stack(void)
{
    extern uintptr_t main_stack_end __asm__("__libc_stack_end");
    uintptr_t random_bytes = getauxval(AT_RANDOM);
    return main_stack_end < random_bytes && random_bytes - main_stack_end < 64 * GL_MIB;
}

const char *gl_glibc_objection(void)
{
    if (!reserves_stop_signal())
        return "this glibc lets the program use signal 33";
    if (!gl_cpu_control_block_is_known())
        return "this glibc has an unknown thread control block";
    return knows_main_stack() ? NULL : "this glibc does not tell where the main stack ends";
}

GL_NOINLINE bool gl_glibc_scrambles_as_known(void)
{
    jmp_buf saved = {0};
    (void)_setjmp(saved);
    for (size_t i = 0; i < GL_COUNT(saved->__jmpbuf); i++) {
        uintptr_t word = gl_cpu_unscramble((uintptr_t)saved->__jmpbuf[i], gl_cpu_pointer_guard());
        if ((uintptr_t)saved - word < GL_PAGE) /* the stack pointer */
            return true;
    }
    return false;
}

const struct link_map *gl_glibc_load(const char *name)
{
    const int as_dlopen = INT32_MIN; /* __RTLD_DLOPEN */
    void *(*load)(const char *, int) = gl_symbol("__libc_dlopen_mode");
    if (load)
        return load(name, RTLD_NOW | as_dlopen);
    const struct link_map *module = dlopen(name, RTLD_NOW);
    char *(*take_error)(void) = gl_symbol("dlerror");
    if (!module && take_error) /* it is not the program's */
        take_error();
    return module;
}

void gl_glibc_withdraw_newer(void)
{
    enum { HAS_THEM_ALL = 35 }; /* the glibc that brought the newest of these */
    /* clang-format off */
    static const char *const names[] = {
        "_Fork", "close_range", "copy_file_range", "epoll_pwait2", "execveat", "getrandom",
        "mlock2", "pkey_mprotect", "preadv2", "preadv64v2", "pwritev2", "pwritev64v2",
        "sem_clockwait", "thrd_sleep", "pthread_clockjoin_np", "memfd_create",
    };
    /* clang-format on */
    for (size_t i = 0; i < GL_COUNT(names) && !gl_glibc_since(HAS_THEM_ALL); i++)
        if (!gl_module_with(gl_own_module()->l_next, names[i]))
            gl_withdraw_symbols(names[i]);
}

static long fail_as_call(void)
{
    errno = ENOSYS;
    return -1;
}

static int fail_as_pthread(void)
{
    return ENOSYS;
}

static void *fail_to_load(void)
{
    return NULL;
}

void *gl_glibc_substitute(const char *name)
{
    if (!strcmp(name, "_Fork"))
        return (void *)fork;
    if (!strcmp(name, "dlopen"))
        return (void *)fail_to_load;
    return strncmp(name, "pthread_", strlen("pthread_")) ? (void *)fail_as_call
                                                         : (void *)fail_as_pthread;
}
