/* libunwind steps out of an imaginary frame, in an address space of our own. Its registers hold
 * tokens, and each word that it reads from the frame is a new token, so the result of the step says
 * where the caller's registers are. It never sees a real stack and never looks for modules, which
 * keeps it away from its pipe and from dl_iterate_phdr. */
#include "preload/stacks/cfi.h"

#include "preload/linker/glibc.h"
#include "preload/linker/symbols.h"
#include "preload/stacks/stack_table.h"
#include "scan/os/cpu.h"
#include "scan/os/own.h"
#include "scan/os/signal.h"

#include <errno.h>
#include <libunwind.h>
#include <malloc.h>
#include <sched.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>

#define LIBRARY "libunwind-x86_64.so.8"
#define STACK_BYTES (256 * GL_KIB) /* a signal's frame may land on it too */

/* A token is no canonical address: an origin in the top byte, and an offset round the middle. */
enum { ORIGIN_SP = 0x40, ORIGIN_BP, ORIGIN_OTHER, ORIGIN_READ, MOST_READS = 32 };
#define TOKEN(origin) ((unw_word_t)(origin) << 56 | (unw_word_t)1 << 55)

/* The inverse of gl_rule_bytes, where the value fits. */
#define FIELD(bytes, bits) (((bytes) / 8 + (1U << ((bits)-1))) & ((1U << (bits)) - 1))

#define QUOTED(name) #name
#define SYMBOL(name) QUOTED(name)
#define unw_search_table UNW_OBJ(dwarf_search_unwind_table) /* exported, but in no header */
int unw_search_table(unw_addr_space_t, unw_word_t, unw_dyn_info_t *, unw_proc_info_t *, int,
                     void *);

static struct {
    __typeof__(&unw_create_addr_space) create_space;
    __typeof__(&unw_get_accessors) get_accessors;
    __typeof__(&unw_init_remote) init_remote;
    __typeof__(&unw_step) step;
    __typeof__(&unw_get_reg) get_register;
    __typeof__(&unw_search_table) search_table;
    unw_addr_space_t space;
    char *stack;
} unwind;

struct question {
    uintptr_t address, frame_table;
    struct gl_range module;
    bool described; /* by the module's tables; otherwise libunwind guesses */
    size_t read_count;
    unw_word_t reads[MOST_READS];
    struct gl_rule answer;
};

static unsigned origin_of(unw_word_t token)
{
    return (unsigned)(token >> 56);
}

static uint64_t offset_of(unw_word_t token)
{
    return token - TOKEN(origin_of(token));
}

/* The start of .eh_frame_hdr, in the one encoding that linkers write. */
struct frame_table {
    uint8_t version, frames_encoding, count_encoding, entry_encoding;
    int32_t frames;
    uint32_t count;
};

static int find_procedure(unw_addr_space_t space, unw_word_t address, unw_proc_info_t *procedure,
                          int need_unwind_info, void *context)
{
    enum { UDATA4 = 0x03, SDATA4 = 0x0b, FORMAT_MASK = 0x0f, DATAREL = 0x30 };
    struct question *question = context;
    const struct frame_table *table = (const struct frame_table *)question->frame_table;
    if (!table || table->version != 1 || (table->frames_encoding & FORMAT_MASK) != SDATA4 ||
        table->count_encoding != UDATA4 || table->entry_encoding != (DATAREL | SDATA4))
        return -UNW_ENOINFO;
    /* libunwind 1.6 put a word before the table's description, under the same soname. With the
     * wrong layout it looks for the table outside the module, and access_memory refuses. */
    unw_dyn_remote_table_info_t remote = {.segbase = question->frame_table,
                                          .table_len = table->count,
                                          .table_data = (unw_word_t)(table + 1)};
    int result = -UNW_ENOINFO;
    for (size_t extra_words = 2; result < 0 && extra_words-- > 0;) {
        unw_dyn_info_t info[2] = {{.start_ip = question->module.start,
                                   .end_ip = question->module.end,
                                   .format = UNW_INFO_FORMAT_REMOTE_TABLE}};
        size_t offset = offsetof(unw_dyn_info_t, pad) + sizeof info->pad;
        memcpy((char *)info + offset + extra_words * sizeof(unw_word_t), &remote, sizeof remote);
        result = unwind.search_table(space, address, info, procedure, need_unwind_info, context);
    }
    question->described = result >= 0;
    return result;
}

static void release_procedure(unw_addr_space_t space, unw_proc_info_t *procedure, void *context)
{
    (void)space, (void)procedure, (void)context; /* libunwind frees what its own search made */
}

/* NOLINTNEXTLINE(readability-non-const-parameter): the type is libunwind's. */
static int find_dynamic_list(unw_addr_space_t space, unw_word_t *list, void *context)
{
    (void)space, (void)list, (void)context;
    return -UNW_ENOINFO;
}

static int access_memory(unw_addr_space_t space, unw_word_t address, unw_word_t *value, int write,
                         void *context)
{
    (void)space;
    struct question *question = context;
    if (write)
        return -UNW_EINVAL;
    if (address >= question->module.start && address <= question->module.end - sizeof *value) {
        memcpy(value, (const void *)address, sizeof *value);
        return 0;
    }
    if (origin_of(address) < ORIGIN_SP || question->read_count == MOST_READS)
        return -UNW_EINVAL;
    *value = TOKEN(ORIGIN_READ + question->read_count);
    question->reads[question->read_count++] = address;
    return 0;
}

static int access_register(unw_addr_space_t space, unw_regnum_t number, unw_word_t *value,
                           int write, void *context)
{
    (void)space;
    const struct question *question = context;
    if (write)
        return -UNW_EREADONLYREG;
    if (number == UNW_REG_IP)
        *value = question->address;
    else if (number == UNW_REG_SP)
        *value = TOKEN(ORIGIN_SP);
    else
        *value = TOKEN(number == UNW_TDEP_BP ? ORIGIN_BP : ORIGIN_OTHER);
    return 0;
}

/* Where `token` was read from, or 0. */
static unw_word_t source_of(const struct question *question, unw_word_t token)
{
    size_t read = origin_of(token) - (size_t)ORIGIN_READ;
    return read < question->read_count && offset_of(token) == 0 ? question->reads[read] : 0;
}

static struct gl_rule rule_from(const struct question *question, unw_word_t sp, unw_word_t bp,
                                unw_word_t ip)
{
    const struct gl_rule opaque = {.flags = GL_RULE_OPAQUE};
    unw_word_t sp_at = source_of(question, sp), bp_at = source_of(question, bp);
    unw_word_t ip_at = source_of(question, ip), frame = sp_at ? sp_at : sp;
    unsigned base = origin_of(frame);
    bool signal = sp_at && ip_at == sp_at + 8;
    if ((base != ORIGIN_SP && base != ORIGIN_BP) || (!signal && ip_at != sp - 8) ||
        (bp_at ? origin_of(bp_at) != base : bp != TOKEN(ORIGIN_BP)))
        return opaque;
    struct gl_rule rule = {.flags = (base == ORIGIN_BP ? GL_RULE_FROM_BP : 0) |
                                    (sp_at ? GL_RULE_INDIRECT : 0) | (signal ? GL_RULE_SIGNAL : 0) |
                                    (bp_at ? GL_RULE_SAVES_BP : 0)};
    uint64_t frame_bytes = offset_of(frame), bp_bytes = bp_at ? bp_at - frame : 0;
    rule.frame_words = FIELD(frame_bytes, GL_RULE_FRAME_BITS);
    rule.bp_words = FIELD(bp_bytes, GL_RULE_BP_BITS);
    bool fits = gl_rule_bytes(rule.frame_words, GL_RULE_FRAME_BITS) == frame_bytes &&
                gl_rule_bytes(rule.bp_words, GL_RULE_BP_BITS) == bp_bytes;
    return fits ? rule : opaque;
}

static void answer(void *context)
{
    struct question *question = context;
    unw_cursor_t cursor;
    unw_word_t sp, bp, ip;
    int stepped = unwind.init_remote(&cursor, unwind.space, question);
    if (stepped >= 0)
        stepped = unwind.step(&cursor);
    if (stepped == 0 && question->described)
        question->answer.flags = GL_RULE_OUTERMOST;
    else if (stepped > 0 && question->described &&
             unwind.get_register(&cursor, UNW_REG_SP, &sp) == 0 &&
             unwind.get_register(&cursor, UNW_TDEP_BP, &bp) == 0 &&
             unwind.get_register(&cursor, UNW_REG_IP, &ip) == 0)
        question->answer = rule_from(question, sp, bp, ip);
    else
        question->answer.flags = GL_RULE_OPAQUE;
}

struct gl_rule gl_cfi_rule(uintptr_t return_address, struct gl_range module, uintptr_t frame_table)
{
    GL_CHECK("lock.held", gl_stacks_are_locked());
    struct question *question = (struct question *)(unwind.stack + STACK_BYTES) - 1;
    *question = (struct question){
        .address = return_address - 1, .frame_table = frame_table, .module = module};
    /* No handler of the program's may run on this stack. The barrier's must. */
    uint64_t ours = GL_FAULT_SIGNALS | GL_SIGNAL_BIT(SIGSYS) | GL_SIGNAL_BIT(GL_STOP_SIGNAL);
    uint64_t mask = gl_signal_mask(SIG_BLOCK, ~ours);
    int saved_errno = errno;
    gl_cpu_call_on_stack(question, answer, (void *)gl_align_down((uintptr_t)question, 16));
    errno = saved_errno;
    gl_signal_mask(SIG_SETMASK, mask);
    return question->answer;
}

static void initialise(void *unused)
{
    (void)unused;
    gl_sys(SYS_prlimit64, 0, RLIMIT_NOFILE, &(struct rlimit){0});
    unwind.get_accessors(unwind.space);
}

/* libunwind opens a pipe when it is first used. That happens in a child that shares our memory and
 * may open nothing, so libunwind is left with no numbers that the program might reuse. It tries
 * again if the program unwinds with it too. */
static void initialise_apart(void)
{
    int saved_errno = errno; /* the child shares that too */
    uint64_t mask = gl_signal_mask(SIG_SETMASK, GL_ALL_SIGNALS);
    long child = gl_cpu_clone(CLONE_VM | CLONE_VFORK, unwind.stack + STACK_BYTES, NULL, NULL,
                              initialise, NULL);
    if (child > 0)
        gl_sys(SYS_wait4, child, NULL, __WCLONE, NULL);
    gl_signal_mask(SIG_SETMASK, mask);
    errno = saved_errno;
}

/* libunwind takes it from malloc, but our data is no root, so there it would be a leak and be
 * reclaimed. A new one holds no pointer to itself, and can move. */
static unw_addr_space_t create_space(unw_accessors_t *accessors)
{
    unw_addr_space_t in_heap = unwind.create_space(accessors, 0);
    size_t size = malloc_usable_size(in_heap);
    unw_addr_space_t space = size ? gl_own_alloc(size) : NULL;
    if (space)
        memcpy(space, in_heap, size);
    free(in_heap);
    return space;
}

const char *gl_cfi_load(void)
{
    const struct link_map *library = gl_glibc_load(LIBRARY);
    if (!library)
        return LIBRARY " cannot be loaded";
    unwind.create_space = gl_symbol_in(library, SYMBOL(unw_create_addr_space));
    unwind.get_accessors = gl_symbol_in(library, SYMBOL(unw_get_accessors));
    unwind.init_remote = gl_symbol_in(library, SYMBOL(unw_init_remote));
    unwind.step = gl_symbol_in(library, SYMBOL(unw_step));
    unwind.get_register = gl_symbol_in(library, SYMBOL(unw_get_reg));
    unwind.search_table = gl_symbol_in(library, SYMBOL(unw_search_table));
    if (!unwind.create_space || !unwind.get_accessors || !unwind.init_remote || !unwind.step ||
        !unwind.get_register || !unwind.search_table)
        return LIBRARY " lacks a function";
    unw_accessors_t accessors = {.find_proc_info = find_procedure,
                                 .put_unwind_info = release_procedure,
                                 .get_dyn_info_list_addr = find_dynamic_list,
                                 .access_mem = access_memory,
                                 .access_reg = access_register};
    unwind.space = create_space(&accessors);
    unwind.stack = gl_own_alloc(STACK_BYTES);
    if (!unwind.space || !unwind.stack)
        return "out of memory";
    initialise_apart();
    return NULL;
}
