/* frameless.c - what runs before the functions in frameless_x86_64.S, with their arguments. */
#include "preload/libc/effects.h"
#include "preload/linker/rebinding.h"
#include "preload/process/fork.h"
#include "preload/process/program_threads.h"
#include "preload/process/start.h"
#include "scan/runtime/shortage.h"

#include <dlfcn.h>
#include <sched.h>
#include <ucontext.h>

void gl_before_exec(const char *file);
void gl_before_exec_at(int directory, const char *file);
void gl_before_fexecve(void);
void gl_before_vfork(void);
void gl_before_dlopen(const char *path, int flags);
void gl_before_makecontext(const ucontext_t *context);

void gl_before_exec(const char *file)
{
    gl_effect_before(&(struct gl_effect){.number = SYS_execve, .args = {(long)file}});
}

void gl_before_exec_at(int directory, const char *file)
{
    (void)directory;
    gl_before_exec(file);
}

void gl_before_fexecve(void)
{
    gl_before_exec("");
}

void gl_before_vfork(void)
{
    gl_before_clone(CLONE_VM | CLONE_VFORK);
}

void gl_before_dlopen(const char *path, int flags)
{
    (void)path;
    gl_ensure_started();
    gl_redirect_libc(flags & RTLD_DEEPBIND);
    gl_return_addresses_if_limited(); /* a wrapper without a frame cannot try again */
}

void gl_before_makecontext(const ucontext_t *context)
{
    uintptr_t start = (uintptr_t)context->uc_stack.ss_sp;
    gl_new_stack((struct gl_range){start, start + context->uc_stack.ss_size});
}
