/* signal.h - signals as the kernel sees them, without glibc's filtering. Async-signal-safe. */
#ifndef GL_SIGNAL_H
#define GL_SIGNAL_H

#include "scan/os/sys.h"

#include <errno.h>
#include <signal.h>

/* glibc's SIGSETXID, which sigfillset and sigprocmask leave alone. */
enum { GL_STOP_SIGNAL = 33, GL_SIGNAL_MAX = 64 };

#define GL_SIGNAL_BIT(number) (UINT64_C(1) << ((number)-1))
#define GL_ALL_SIGNALS UINT64_MAX
#define GL_FAULT_SIGNALS (GL_SIGNAL_BIT(SIGSEGV) | GL_SIGNAL_BIT(SIGBUS))
#define GL_SYNCHRONOUS_SIGNALS                                                                  \
    (GL_FAULT_SIGNALS | GL_SIGNAL_BIT(SIGSYS) | GL_SIGNAL_BIT(SIGILL) | GL_SIGNAL_BIT(SIGFPE) | \
     GL_SIGNAL_BIT(SIGTRAP))
#define GL_UNCATCHABLE_SIGNALS (GL_SIGNAL_BIT(SIGKILL) | GL_SIGNAL_BIT(SIGSTOP))
enum { GL_FIRST_QUEUED_SIGNAL = 32 }; /* of the lower ones, only the oldest is kept */

/* Returns the previous mask. */
static inline uint64_t gl_signal_mask(int how, uint64_t mask)
{
    uint64_t previous = 0;
    gl_sys(SYS_rt_sigprocmask, how, &mask, &previous, sizeof mask);
    return previous;
}

/* Queues `info` for a thread of this process. Returns 0 or -errno. */
static inline long gl_signal_thread(int pid, int tid, const siginfo_t *info)
{
    return gl_sys(SYS_rt_tgsigqueueinfo, pid, tid, info->si_signo, info);
}

/* Queues `info` for the whole process. The kernel accepts any sender in it only from a thread that
 * names itself, which still stands for its process here. */
static inline void gl_signal_process(const siginfo_t *info)
{
    if (gl_sys(SYS_rt_sigqueueinfo, gl_sys(SYS_gettid), info->si_signo, info) < 0)
        gl_sys(SYS_kill, gl_sys(SYS_getpid), info->si_signo);
}

GL_INLINE bool gl_is_own_thread(long tid)
{
    return gl_sys(SYS_tgkill, gl_sys(SYS_getpid), tid, 0) != -ESRCH;
}

#endif
