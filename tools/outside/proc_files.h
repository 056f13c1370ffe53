/* proc_files.h - what /proc says about another process. Nothing here disturbs it.
 *
 * `id` may be that of any thread which has not ended. */
#ifndef TOOLS_OUTSIDE_PROC_FILES_H
#define TOOLS_OUTSIDE_PROC_FILES_H

#include "tools/outside/target.h"

struct proc_path {
    char text[96];
};

struct proc_path proc_path(pid_t id, const char *format, ...) __attribute__((format(printf, 2, 3)));

struct proc_status {
    char name[16], state;
    uint64_t process, parent, tracer;
    uint64_t written_kib, pinned_kib; /* the first is anonymous, in memory or in swap */
    uint64_t caught_signals, pending_signals, blocked_signals, seccomp;
    bool has_shadow_stack;
};

bool proc_read_status(pid_t id, struct proc_status *status);

/* The numbers in a directory such as "task" or "fd". The caller frees the items. */
typedef LIST(int) number_list;
number_list proc_list(pid_t id, const char *directory);

/* Fills in all of `target` that is not a list. */
void proc_read_process(pid_t id, struct target *target);

/* What the kernel takes long to tell about mappings. */
typedef LIST(struct gl_range) range_list;
struct mapping_traits {
    range_list unread;       /* devices, and reservations without pages */
    range_list uninherited;  /* a forked child lacks their contents */
    const char *fork_hazard; /* why fork might harm the process, or NULL */
    bool has_io_ring;        /* of io_uring or native AIO */
};

/* Adds the mappings to `target`. `traits` may be NULL. Fails with errno set. */
bool proc_read_mappings(pid_t id, struct target *target, struct mapping_traits *traits);

/* Adds the pages of `mapping` that may hold a pointer as extents, to be read from `memory`. */
bool proc_read_extents(struct target *target, const struct mapping *mapping, int pagemap,
                       int memory);

/* The descriptors that may hold pointers; and the pointers that those and the timers hold. */
number_list proc_list_holders(pid_t id);
void proc_read_kernel_words(pid_t id, number_list holders, struct target *target);

/* How much more memory the process could take before the machine or its control group ran out. */
uint64_t proc_memory_headroom(pid_t id);

#endif
