/* format.h - the raw report, which the host streams to the `dump` file or the control socket.
 *
 * A stream is a gl_stream_header and then records, the last of which is GL_RECORD_END. A record is
 * a gl_record_header, `fixed_size` bytes of the struct named for its type, and `tail_size` bytes of
 * tail. Integers are little-endian, nothing is padded, and text is any bytes without a terminator.
 * No record needs a count or a size of what follows, so a writer needs only a small buffer.
 *
 * Order    GL_RECORD_PROCESS comes first, unless the stream is only an error. A GL_RECORD_STEP
 *          follows its GL_RECORD_SITE, and pieces of text are in order. The rest may come in any
 *          order.
 * Growth   Readers skip unknown types, ignore the end of a longer struct and read zeros past the
 *          end of a shorter one. Add types and trailing fields freely; any other change needs a
 *          new GL_FORMAT_VERSION.
 * Merging  Several records may describe the same code. The tool adds up those whose stacks have
 *          the same frames, and sorts; the host need do neither.
 * Privacy  No record carries the contents of a block, unless the program gives it as
 *          suppressions. */
#ifndef GL_FORMAT_H
#define GL_FORMAT_H

#include <stdint.h>

#define GL_FORMAT_MAGIC "\177gleaner" /* eight bytes, without the terminator */

enum {
    GL_FORMAT_VERSION = 1,
    GL_RECORD_FIXED_MAX = 1024,
    GL_RECORD_TAIL_MAX = 65536,
    GL_STACK_FRAMES_MAX = 256,
    GL_PATH_STEPS_MAX = 64,
    GL_BUILD_ID_MAX = 32,
    GL_NO_STACK = 0, /* in place of a stack's id */
};

struct gl_stream_header {
    char magic[8];
    uint32_t version;
    uint32_t reserved;
};

enum gl_record_type {
    GL_RECORD_END = 1,
    GL_RECORD_ERROR,
    GL_RECORD_PROCESS,
    GL_RECORD_MODULE,
    GL_RECORD_STACK,
    GL_RECORD_LEAK_TOTALS,
    GL_RECORD_LEAK,
    GL_RECORD_HEAP_TOTALS,
    GL_RECORD_SITE,
    GL_RECORD_STEP,
    GL_RECORD_ALLOC_TOTALS,
    GL_RECORD_ALLOC,
    GL_RECORD_COLLECTED,
    GL_RECORD_STATS,   /* no struct; the tail is the JSON of gl_stats_json */
    GL_RECORD_WARNING, /* no struct; the tail is a sentence to show with the report */
    GL_RECORD_USE,
    GL_RECORD_LSAN,
    GL_RECORD_SUPPRESSIONS,
    GL_RECORD_COMMAND, /* no struct; the tail is the start of /proc/PID/cmdline */
    GL_RECORD_ACCOUNT,
    GL_RECORD_RESOURCE,
};

struct gl_record_header {
    uint16_t type;
    uint16_t fixed_size;
    uint32_t tail_size;
};

struct gl_amount {
    uint64_t bytes, blocks;
};

/* Flags of totals, leaks, sites and allocations. */
enum {
    GL_FIGURE_ESTIMATED = 1 << 0, /* scaled up from samples; never set on leak or heap totals */
    GL_FIGURE_ROUNDED = 1 << 1,   /* slot sizes, not requested sizes */
    GL_FIGURE_ON_CYCLE = 1 << 2, /* leaks: a root, or blocks that it holds, which hold each other */
};

/* A stream without this record was cut short. */
struct gl_raw_end {
    uint64_t records; /* how many came before this one */
};

enum gl_error_code {
    GL_ERROR_ABANDONED = 1, /* the cycle did not finish, so nothing is known about leaks */
    GL_ERROR_DENIED,        /* the peer may not control this process */
    GL_ERROR_BAD_REQUEST,   /* wrong magic, version or command */
    GL_ERROR_BUSY,          /* over the rate limit; the client retries for a while */
    GL_ERROR_NO_STACKS,     /* the request needs stacks=sampled or stacks=all */
    GL_ERROR_FAILED,        /* anything else: no memory, the snapshot was killed */
};

/* Voids the whole stream, wherever it stands. GL_RECORD_END should still follow.
 * Tail: the reason, a phrase such as "a thread did not stop". */
struct gl_raw_error {
    uint32_t code; /* enum gl_error_code */
    uint32_t reserved;
};

/* Why a process saved a report by itself. */
enum gl_cause { GL_CAUSE_NONE, GL_CAUSE_TIMER, GL_CAUSE_GROWTH, GL_CAUSE_NO_MEMORY, GL_CAUSES };

/* Tail: the program's name. */
struct gl_raw_process {
    uint32_t pid, parent_pid;
    uint8_t mode;   /* enum gl_mode */
    uint8_t stacks; /* enum gl_stacks_mode */
    uint8_t at_exit;
    uint8_t signal; /* that is ending the process, or 0 */
    uint8_t cause;  /* enum gl_cause */
    uint8_t forks;  /* as in a stack's flags: a stack with another count was inherited */
    uint8_t unseen; /* the program has a malloc of its own, and gleaner's was never called */
    uint8_t reserved;
    uint64_t unix_time_ns;
    uint64_t uptime_ns;
    uint64_t sample_bytes; /* mean distance between samples; 0 unless stacks=sampled */
    /* Unlike a pid, an id is not reused, and changes at exec. Each may be 0. */
    uint64_t id, forked_from;
    uint64_t origin; /* of a forked process: the ancestor that started the program */
};

/* A generation is the time between two unloads of a library: the host counts one up before an
 * address range can be reused. An address in a stack of generation g belongs to the module that
 * covers it with first_generation <= g <= last_generation. With no such module, or with two that
 * differ, the frame is shown as unknown. */
#define GL_STILL_LOADED UINT32_MAX

enum {
    GL_MODULE_MAIN = 1 << 0,    /* the executable */
    GL_MODULE_GLEANER = 1 << 1, /* libgleaner.so, whose frames the tool hides */
};

/* Tail: the absolute path at the time of loading. */
struct gl_raw_module {
    uint64_t start, end; /* covers every PT_LOAD segment, .bss included */
    uint64_t bias;       /* dlpi_addr: address in memory minus address in the file */
    uint32_t first_generation, last_generation;
    uint32_t flags;
    uint32_t build_id_size; /* 0 if there is none */
    uint8_t build_id[GL_BUILD_ID_MAX];
    /* From stat at the time of loading, or zeros. Without a build id, these are the only proof that
     * a file is the one that was loaded; without either, the tool shows module+offset. */
    uint64_t file_inode, file_size, file_mtime_ns;
};

enum {
    GL_FORKS_MASK = 15,
    GL_STACK_TRUNCATED = 1 << 0,  /* outer frames are missing */
    GL_STACK_INFERRED = 1 << 1,   /* no stack, but what the blocks were found to be */
    GL_STACK_ALLOCATOR_SHIFT = 8, /* four bits: a gl_allocator; 0 if unknown */
    GL_STACK_FORKS_SHIFT = 12,    /* four bits: how many forks after exec it was recorded */
};

/* The function that was called, which suppressions name. realloc of NULL counts as malloc too. */
enum gl_allocator {
    GL_BY_MALLOC = 1 << 0,
    GL_BY_CALLOC = 1 << 1,
    GL_BY_REALLOC = 1 << 2,
    GL_BY_MEMALIGN = 1 << 3, /* or another that aligns */
    GL_BY_REALLOC_OF_NULL = GL_BY_MALLOC | GL_BY_REALLOC,
};

/* Tail: up to GL_STACK_FRAMES_MAX return addresses of 8 bytes, innermost first. The tool looks up
 * the byte before each. Send a stack once, and only if another record names it. */
struct gl_raw_stack {
    uint32_t id; /* any value but GL_NO_STACK, unique in the stream */
    uint32_t generation;
    uint32_t flags;
    uint32_t reserved;
};

/* Makes the stream a leak report. The figures are counted, never sampled. */
struct gl_raw_leak_totals {
    struct gl_amount leaked;    /* `reclaimed` included */
    struct gl_amount reclaimed; /* given back by earlier cycles of mode=collect */
    struct gl_amount previous;  /* `leaked` in the previous report */
    struct gl_amount live;
    uint64_t since_previous_ns; /* 0 in the first report, where no `previous` field counts */
    uint32_t flags;
    uint32_t reserved;
};

enum gl_leak_kind {
    GL_LEAK_DIRECT,    /* no other leaked block points to it, but for its own parts */
    GL_LEAK_INDIRECT,  /* held by a direct leak or a cycle */
    GL_LEAK_CYCLE,     /* the root of blocks that hold each other, and that nothing else holds */
    GL_LEAK_RECLAIMED, /* already given back, so its links are unknown */
    GL_LEAK_PARKED,    /* moved to the store, so its links are unknown */
};

/* Leaked blocks of one kind from one stack or, with GL_NO_STACK, of one slot size. */
struct gl_raw_leak {
    uint32_t stack;
    uint16_t kind; /* enum gl_leak_kind */
    uint16_t flags;
    uint64_t slot_size; /* with GL_NO_STACK; 0 there means blocks of various sizes */
    struct gl_amount amount, previous;
    /* Of an indirect leak: the stack of the direct leak or cycle that it hangs from, so that one
     * suppression covers a whole structure. It is part of the group's key. Of a sampled cycle: its
     * own stack, or an earlier one that was seen on the same cycles, whose partner all its roots
     * then are. */
    uint32_t owner;
    uint32_t reserved;
};

/* Parked blocks that the program was seen to use, freed since or not, from one stack or, with
 * GL_NO_STACK, of one slot size. The totals and the leaks still include what such a stack has
 * allocated: the tool sets that apart, once it knows which stacks are the same. */
struct gl_raw_use {
    uint32_t stack;
    uint32_t flags;
    uint64_t slot_size;
    struct gl_amount amount;
};

enum gl_lsan_switch {
    GL_LSAN_ON,
    GL_LSAN_OFF_BY_OPTION,  /* detect_leaks=0 */
    GL_LSAN_OFF_AT_EXIT,    /* leak_check_at_exit=0 */
    GL_LSAN_OFF_BY_PROGRAM, /* __lsan_is_turned_off */
};

/* What the process asks of LeakSanitizer. Tail: the name of its suppression file, if any. */
struct gl_raw_lsan {
    int32_t exit_code;   /* -1 unless set */
    uint32_t max_leaks;  /* 0 for all */
    uint32_t file_errno; /* why the suppression file could not be read, or 0 */
    uint8_t turned_off;  /* enum gl_lsan_switch */
    uint8_t hides_suppressions;
    uint16_t reserved;
};

enum gl_suppression_source { GL_FROM_PROGRAM, GL_FROM_FILE, GL_SUPPRESSION_SOURCES };
enum { GL_SUPPRESSIONS_LIMIT_MIB = 1 }; /* the host stops soon after, and the tool refuses that */

/* Tail: the next piece of the text of the process's own suppressions. */
struct gl_raw_suppressions {
    uint32_t source; /* enum gl_suppression_source */
};

/* Makes the stream a heap report. */
struct gl_raw_heap_totals {
    struct gl_amount live, previous;
    uint64_t since_previous_ns; /* 0 at the first look */
    uint32_t flags;
    uint32_t reserved;
};

/* Reachable blocks from one stack or, with GL_NO_STACK, of one slot size. Up to GL_PATH_STEPS_MAX
 * steps follow: a shortest path from a root to one of the blocks, without that block itself. */
struct gl_raw_site {
    uint32_t stack;
    uint32_t flags;
    uint64_t slot_size;
    struct gl_amount amount, previous;
};

enum gl_step_kind {
    GL_STEP_DATA,      /* root: `address` of the word in a loaded module; the tool names it */
    GL_STEP_STACK,     /* root: the stack of thread `id`; tail: the thread's name, if known */
    GL_STEP_REGISTERS, /* root: likewise */
    GL_STEP_TLS,       /* root: likewise */
    GL_STEP_MAPPING,   /* root: the mapping at `address` of `size` bytes; tail: its name, if any */
    GL_STEP_KERNEL,    /* root: tail is `what` and `id` is `key` of gl_held_visitor */
    GL_STEP_OTHER,     /* root: tail is a phrase such as "__lsan_ignore_object" */
    GL_STEP_BLOCK,     /* `count` blocks in a row from `stack`, the first of `size` bytes */
    GL_STEP_OMITTED,   /* `count` blocks left out of a path that is too long */
};

struct gl_raw_step {
    uint32_t kind; /* enum gl_step_kind */
    uint32_t stack;
    int64_t id;
    uint64_t address, size;
    uint64_t count; /* so that a linked list takes one step; 0 reads as 1 */
};

enum gl_part {
    GL_PART_LIVE,
    GL_PART_LEAKED,
    GL_PART_PARKED, /* pages of the store that have come back */
    GL_PART_FREE,
    GL_PART_STACKS,
    GL_PART_ANONYMOUS,
    GL_PART_SHARED,
    GL_PART_FILES,
    GL_PART_GLEANER,
    GL_PARTS,
};

/* The resident memory of the process, in bytes. The parts add up to it. */
struct gl_raw_account {
    uint64_t proportional;    /* each page divided by the processes that share it */
    uint64_t swapped, stored; /* not resident: in swap, and in the store */
    uint64_t parts[GL_PARTS];
};

enum gl_resource_kind {
    GL_RESOURCE_MAPPING,    /* made by mmap, and nothing points into it */
    GL_RESOURCE_THREAD,     /* has ended, and is neither joined nor detached */
    GL_RESOURCE_DESCRIPTOR, /* is open */
    GL_RESOURCE_KINDS,
};

/* What one stack has made, other than blocks. */
struct gl_raw_resource {
    uint32_t stack;
    uint32_t kind; /* enum gl_resource_kind */
    uint64_t count, mapped_bytes, resident_bytes;
};

/* Makes the stream an allocation profile, of everything since the process started. A dump is both
 * a leak report and an allocation profile; an error voids both. */
struct gl_raw_alloc_totals {
    struct gl_amount allocated, young;
    /* A block died young if the program freed it before about this much more was allocated. */
    uint64_t young_within_bytes;
    uint32_t flags;
    uint32_t reserved;
};

struct gl_raw_alloc {
    uint32_t stack; /* GL_NO_STACK collects what did not fit the table of stacks */
    uint32_t flags;
    struct gl_amount allocated, young;
};

/* The outcome of one requested cycle. When parking, a block is `unreachable` in one cycle only,
 * and `reclaimed` is what left memory. A GL_RECORD_WARNING beside it says why memory cannot leave.
 */
struct gl_raw_collected {
    struct gl_amount unreachable, reclaimed;
    uint64_t live_bytes;
    uint64_t duration_ns;
    uint64_t parked_bytes, evicted_bytes; /* in all, as in the stats */
};

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "records are written as they lie");

#endif
