/* target.h - a process as it was at one moment, from a snapshot (snapshot.h) or a core
 * (core_file.h).
 *
 * Nothing that is read from it can be trusted.
 *
 * Ownership  It lives in the worker (outside.c), whose end frees what target_free does not. */
#ifndef TOOLS_OUTSIDE_TARGET_H
#define TOOLS_OUTSIDE_TARGET_H

#include "scan/os/sys.h"
#include "scan/report/format.h"
#include "tools/report/report.h"

#include <sys/types.h>
#include <sys/user.h>

#define ADDRESS_LIMIT ((uintptr_t)1 << 47)

/* A growing array. A zeroed one is empty. */
#define LIST(type)                                            \
    struct {                                                  \
        type *items; /* NOLINT(bugprone-macro-parentheses) */ \
        size_t count;                                         \
    }

#define APPEND(list, ...)                                                         \
    ((list).items = array_grow((list).items, (list).count, sizeof *(list).items), \
     (list).items[(list).count++] = (__VA_ARGS__))
#define FOR_EACH(item, list)                               \
    for (__typeof__ (&*(list).items)(item) = (list).items; \
         (item) && (item) < (list).items + (list).count; (item)++)

/* For lists whose items begin with a gl_range. The second needs a sorted list without overlaps, and
 * returns the first item that ends after `address`, or NULL. */
#define SORT_BY_RANGE(list) ranges_sort((list).items, (list).count, sizeof *(list).items)
#define FIRST_FROM(list, address)                                                            \
    ((__typeof__((list).items))ranges_from((list).items, (list).count, sizeof *(list).items, \
                                           address))
void ranges_sort(void *items, size_t count, size_t item_size);
void *ranges_from(void *items, size_t count, size_t item_size, uintptr_t address);

struct mapping {
    struct gl_range range;
    uint64_t offset, inode;
    char *name; /* "" for anonymous memory */
    bool readable, writable, executable, shared;
};

/* Pages that the process may have written. Other anonymous ones are zero. */
struct extent {
    struct gl_range range;
    const char *copy; /* of the bytes, or NULL if they are in `fd`, from `offset` on */
    int fd;
    uint64_t offset;
};

enum { VECTOR_STATE_BYTES = 2688, RED_ZONE = 128 }; /* an XSAVE area, up to the end of AVX-512 */

struct thread {
    pid_t id;
    char name[16];
    struct user_regs_struct registers;
    uint64_t vector_state[VECTOR_STATE_BYTES / 8];
};

/* `what` and `key` are as in gl_root. */
struct kernel_word {
    uintptr_t word;
    const char *what;
    int key;
};

struct loaded_module {
    struct gl_range range; /* other mappings may lie between its segments */
    struct gl_raw_module raw;
    char *path;
    bool deleted;
    uintptr_t code_end; /* of its last executable segment */
    size_t tls_bytes;
    int fd; /* of a core's binary, or -1 */
};

struct module_segment {
    struct gl_range range;
    size_t module;
};

struct target {
    pid_t pid, parent_pid;
    char program[64];
    uint64_t unix_time_ns, uptime_ns;
    uintptr_t program_headers, in_main_stack; /* from the auxiliary vector */

    LIST(struct mapping) mappings; /* these three are sorted, and do not overlap */
    LIST(struct extent) extents;
    LIST(struct module_segment) segments;
    LIST(struct loaded_module) modules;
    LIST(struct thread) threads;
    LIST(struct kernel_word) kernel_words;
    LIST(char *) warnings;

    /* Reads from a mapped file, outside the extents. Returns how many bytes. */
    size_t (*read_file)(struct target *target, void *to, uintptr_t from, size_t size);
    /* May be NULL. Called between reads, to set `lost` if they must not go on. */
    void (*watch)(struct target *target);
    void *source; /* for those two */
    bool lost;    /* reads have failed, and gave zeros */
    struct problem loss;

    struct cached_line *cache;
};

void target_free(struct target *target);
void target_warn(struct target *target, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
void target_read_auxiliary_vector(struct target *target, const void *bytes, size_t size);

const struct mapping *target_mapping_at(const struct target *target, uintptr_t address);
const struct loaded_module *target_module_at(const struct target *target, uintptr_t address);

/* The private mappings in a row that `address` lies in. Empty unless that is writable. */
struct gl_range target_writable_round(const struct target *target, uintptr_t address);

/* These give zeros outside the extents. The second takes an aligned address, and has a cache. */
void target_read(struct target *target, void *to, uintptr_t from, size_t size);
uint64_t target_word(struct target *target, uintptr_t address);

/* Also reads what the process never wrote, within one mapping. Returns how many bytes. */
size_t target_read_constant(struct target *target, void *to, uintptr_t from, size_t size);

static inline bool thread_is_in_call(const struct user_regs_struct *registers)
{
    return (long)registers->orig_rax >= 0;
}

/* For reading at ascending addresses. The caller frees it. */
enum { WINDOW_BYTES = 256 * 1024, WINDOW_PIECE = 64 * 1024 };
struct window {
    struct target *target;
    struct gl_range range;
    char bytes[WINDOW_BYTES];
};

struct window *window_new(struct target *target);
void window_fill(struct window *window, uintptr_t from, size_t size, uintptr_t limit);

/* `size` bytes, at most WINDOW_PIECE and a word, until the next call. Reads ahead up to `limit`. */
static inline const char *window_at(struct window *window, uintptr_t from, size_t size,
                                    uintptr_t limit)
{
    if (GL_UNLIKELY(from < window->range.start || from + size > window->range.end))
        window_fill(window, from, size, limit);
    return window->bytes + (from - window->range.start);
}

/* Visits the parts of `range` that lie in extents. Neighbouring extents make one part. */
void target_each_written(struct target *target, struct gl_range range, gl_range_visitor *visit,
                         void *context);

#endif
