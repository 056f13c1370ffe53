/* options.h - the settings, shared by the library and the command.
 *
 * Nothing here allocates, locks or touches errno: parsing runs inside the first malloc. */
#ifndef GL_OPTIONS_H
#define GL_OPTIONS_H

#include "scan/os/bounds.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Saved reports hold these values. */
enum gl_mode { GL_MODE_COLLECT, GL_MODE_REPORT, GL_MODE_AUDIT, GL_MODE_PARK };
enum gl_free_mode { GL_FREE_NOW, GL_FREE_QUARANTINE, GL_FREE_IGNORE };
enum gl_stacks_mode { GL_STACKS_OFF, GL_STACKS_SAMPLED, GL_STACKS_ALL };

static inline bool gl_mode_parks(enum gl_mode mode)
{
    return mode == GL_MODE_PARK || mode == GL_MODE_AUDIT;
}

enum gl_barrier_kind {
    GL_BARRIER_MPROTECT,
    GL_BARRIER_UFFD,
    GL_BARRIER_SNAPSHOT,
    GL_BARRIER_NONE,
    GL_BARRIER_OPTIMISTIC,
    GL_BARRIER_KINDS,
    GL_BARRIER_AUTO = GL_BARRIER_KINDS,
};

#define GL_OFF UINT64_MAX
#define GL_LIMIT_CGROUP (UINT64_MAX - 1)
#define GL_DEFAULT_PERIOD_NS UINT64_C(120000000000)
#define GL_SAVED_FILES_MAX 1000 /* in one `save` directory */
#define GL_DEFAULT_STORE "/var/tmp"

struct gl_options {
    enum gl_mode mode;
    enum gl_free_mode free;
    enum gl_barrier_kind barrier;
    enum gl_stacks_mode stacks;
    uint64_t growth_percent; /* or GL_OFF */
    uint64_t min_heap_bytes;
    uint64_t limit_bytes; /* or GL_OFF, GL_LIMIT_CGROUP */
    uint64_t period_ns;   /* or GL_OFF */
    uint64_t pause_ns;
    uint64_t warmup_ns;
    uint64_t markers;           /* 0 is auto */
    uint64_t store_limit_bytes; /* or GL_OFF */
    char store[GL_PATH_MAX];    /* a directory; empty for GL_DEFAULT_STORE */
    char save[GL_PATH_MAX];     /* a directory; empty for none */
    uint64_t save_every_ns;     /* or GL_OFF */
    uint64_t save_step_bytes;   /* or GL_OFF; 0 is auto */
    uint64_t save_keep;
    bool generational, control, trace, verify, dump_heap;
    /* File name patterns, empty when unset. */
    char log[GL_PATH_MAX];    /* messages */
    char stats[GL_PATH_MAX];  /* the JSON summary, at exit */
    char dump[GL_PATH_MAX];   /* the raw leak and allocation report, at exit */
    char events[GL_PATH_MAX]; /* the record of cycles and pauses, at exit */
};

/* Otherwise a wrong verdict only parks a block, and a cycle does nothing that could disturb the
 * program, or fail, just to avoid one. The marking for a leak report is exact in any case. */
static inline bool gl_needs_exact_verdicts(const struct gl_options *options)
{
    return options->mode != GL_MODE_PARK || options->free != GL_FREE_NOW || options->verify;
}

void gl_options_default(struct gl_options *options);

/* Applies "key=value:key=value". On a bad setting, returns false with one line in `error` that
 * names the key and the accepted values; the good settings are applied all the same. */
bool gl_options_parse(struct gl_options *options, const char *text, char *error, size_t error_size);

/* Expands %p, %e and %t in `pattern`. Without %p, a descendant of the started process adds
 * ".PID". Returns false when the result does not fit. */
bool gl_options_expand_path(const char *pattern, int pid, const char *program, bool descendant,
                            char *path, size_t path_size);

const char *gl_barrier_name(enum gl_barrier_kind kind);
const char *gl_mode_name(enum gl_mode mode);

#endif
