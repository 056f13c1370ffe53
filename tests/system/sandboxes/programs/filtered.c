// filtered [FIRST:LAST:BITS:ACTION]... -- [KEY=VALUE]... PROGRAM [ARGUMENT]...
// Runs PROGRAM under a seccomp filter that answers the calls numbered FIRST to LAST with ACTION:
// always if BITS is 0, else when their first argument has one of those.
#include "kernel.h"
#include <stddef.h>

int main(int argc, char **argv)
{
    static struct sock_filter steps[BPF_MAXINSNS];
    unsigned short count = 0;
    for (argv++; *argv && strcmp(*argv, "--") != 0; argv++) {
        unsigned long field[4];
        for (size_t i = 0; i < COUNT(field); i++)
            field[i] = strtoul(*argv + (i > 0), argv, 10);
        const struct sock_filter rule[] = {
            BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
            BPF_JUMP(BPF_JMP | BPF_JGE, field[0], 0, 4),
            BPF_JUMP(BPF_JMP | BPF_JGT, field[1], 3, 0),
            BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args)),
            BPF_JUMP(BPF_JMP | BPF_JSET, field[2], 0, field[2] != 0),
            BPF_STMT(BPF_RET, field[3]),
        };
        CHECK(count + COUNT(rule) < COUNT(steps));
        memcpy(steps + count, rule, sizeof rule);
        count += COUNT(rule);
    }
    steps[count++] = (struct sock_filter)BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW);
    CHECK(*argv != NULL);
    for (argv++; *argv && strchr(*argv, '=') && **argv != '/'; argv++)
        putenv(*argv);
    CHECK(*argv && prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){count, steps}) == 0);
    CHECK(execv(*argv, argv) == 0);
}
