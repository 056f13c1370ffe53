#include "scan/os/filter.h"

#include "scan/os/safe_read.h"

#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/mman.h>

enum { MOST_STEPS = 100000, MOST_BRANCHES = 256 };

/* The arguments of a call are unknown, so a comparison with one goes both ways. */
struct path {
    size_t next;
    uint32_t accumulator;
    bool known;
};

static void load(struct path *path, uint32_t offset, long number)
{
    bool protection = (number == SYS_mmap || number == SYS_mprotect) &&
                      offset / 8 * 8 == offsetof(struct seccomp_data, args[2]);
    path->known = true;
    if (offset == offsetof(struct seccomp_data, nr))
        path->accumulator = (uint32_t)number;
    else if (offset == offsetof(struct seccomp_data, arch))
        path->accumulator = AUDIT_ARCH_X86_64;
    else if (protection)
        path->accumulator = offset % 8 ? 0 : PROT_READ | PROT_WRITE;
    else
        path->known = false;
}

static bool holds(const struct sock_filter *jump, uint32_t value)
{
    switch (BPF_OP(jump->code)) {
    case BPF_JEQ:
        return value == jump->k;
    case BPF_JGT:
        return value > jump->k;
    case BPF_JGE:
        return value >= jump->k;
    default:
        return value & jump->k;
    }
}

static enum gl_outcome outcome_of(const struct sock_filter *result)
{
    uint32_t action = BPF_RVAL(result->code) == BPF_K ? result->k & SECCOMP_RET_ACTION_FULL : 0;
    if (action == SECCOMP_RET_ALLOW || action == SECCOMP_RET_LOG)
        return GL_FILTER_ALLOWS;
    return action == SECCOMP_RET_ERRNO && result->k & SECCOMP_RET_DATA ? GL_FILTER_FAILS
                                                                       : GL_FILTER_HARMS;
}

enum gl_outcome gl_filter_outcome(const struct sock_fprog *program, long number)
{
    struct path paths[MOST_BRANCHES] = {{0}};
    enum gl_outcome worst = GL_FILTER_ALLOWS;
    for (size_t count = 1, steps = 0; count; steps++) {
        struct path *path = &paths[count - 1];
        if (path->next >= program->len || steps == MOST_STEPS || count == MOST_BRANCHES)
            return GL_FILTER_HARMS;
        const struct sock_filter *step = &program->filter[path->next++];
        unsigned class = BPF_CLASS(step->code);
        if (class == BPF_RET) {
            worst = outcome_of(step) > worst ? outcome_of(step) : worst;
            count--;
        } else if (step->code == (BPF_LD | BPF_W | BPF_ABS)) {
            load(path, step->k, number);
        } else if (step->code == (BPF_ALU | BPF_AND | BPF_K)) {
            path->accumulator &= step->k;
        } else if (step->code == (BPF_JMP | BPF_JA)) {
            path->next += step->k;
        } else if (class == BPF_JMP && path->known && BPF_SRC(step->code) == BPF_K) {
            path->next += holds(step, path->accumulator) ? step->jt : step->jf;
        } else if (class == BPF_JMP) {
            paths[count] = *path;
            paths[count++].next += step->jt;
            path->next += step->jf;
        } else if (class != BPF_ST && class != BPF_STX && class != BPF_LDX) {
            path->known = false;
        }
    }
    return worst;
}

bool gl_filter_is_readable(uintptr_t program)
{
    const struct sock_fprog *header = (const struct sock_fprog *)program;
    return gl_is_readable(program, sizeof *header) && header->len &&
           gl_is_readable((uintptr_t)header->filter, header->len * sizeof *header->filter);
}
