// Installs a filter that leaves no room for a collector and kills for process_vm_readv. Then sets a
// signal's action, and loads a library with every signal blocked.
#include "kernel.h"
#include <linux/filter.h>
#include <linux/seccomp.h>

static void *do_nothing(void *unused)
{
    return unused;
}

int main(void)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_rt_tgsigqueueinfo, 2, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_process_vm_readv, 1, 0),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL),
    };
    join_thread(start_thread(do_nothing, NULL));
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){COUNT(rules), rules}) ==
          0);
    sigset_t all;
    CHECK(signal(SIGUSR1, SIG_IGN) != SIG_ERR && sigfillset(&all) == 0);
    CHECK(pthread_sigmask(SIG_BLOCK, &all, NULL) == 0 && dlopen("libm.so.6", RTLD_NOW) != NULL);
}
