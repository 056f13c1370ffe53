#include "preload/stacks/walk.h"

#include "preload/host/lineage.h"
#include "preload/stacks/frame_rules.h"
#include "preload/stacks/stack_table.h"
#include "scan/mark/words.h"
#include "scan/os/cpu.h"
#include "scan/os/hash.h"
#include "scan/os/own.h"
#include "scan/threads/safepoint.h"

#include <errno.h>

enum {
    MOST_STEPS = GL_STACK_DEPTH + 16, /* hidden frames count too */
    MEMO_BITS = 10,
    MEMO_HOPS = 8,
    WALKS_BEFORE_MEMOS = 4096, /* a thread that is sampled sparsely does without them */
    DISTANCE_BITS = 16,
};
#define LONGEST_PROBE (64 * GL_MIB) /* less than the gap below the main stack */

extern void *libc_stack_end __asm__("__libc_stack_end");
static uintptr_t main_thread;

void gl_walk_set_main_thread(void)
{
    main_thread = gl_cpu_thread_pointer();
}

static void forget_memos(struct gl_walker *walker)
{
    walker->rules_version = gl_rules.version;
    if (++walker->version == 0 && walker->memos)
        memset(walker->memos, 0, sizeof *walker->memos << MEMO_BITS);
}

void gl_walker_adopt(struct gl_walker *walker)
{
    walker->own_stack = (struct gl_range){0};
    walker->stack_floor = 0;
    forget_memos(walker);
}

/* The kernel reads the new mask before it rejects the invalid operation. */
static bool is_readable(uintptr_t address)
{
    return gl_sys(SYS_rt_sigprocmask, -1, address, NULL, sizeof(uint64_t)) == -EINVAL;
}

/* A frame is on the thread's own stack if every page from there to the top is mapped. */
static void extend_own_stack(struct gl_walker *walker, uintptr_t frame)
{
    if (!walker->own_stack.end) {
        uintptr_t thread = gl_cpu_thread_pointer();
        uintptr_t top = thread == main_thread ? (uintptr_t)libc_stack_end : thread;
        walker->own_stack = (struct gl_range){top, top};
    }
    if (frame <= walker->stack_floor || walker->own_stack.start - frame > LONGEST_PROBE)
        return;
    uintptr_t first = gl_align_down(frame, GL_PAGE);
    for (uintptr_t page = first + GL_PAGE; page < walker->own_stack.start; page += GL_PAGE) {
        if (!is_readable(page)) {
            walker->stack_floor = page;
            return;
        }
    }
    walker->own_stack.start = first;
}

/* Off the thread's own stack, as in a coroutine, every page is asked about. Returns 0 for a word
 * that cannot be read. */
GL_NOINLINE static uintptr_t read_elsewhere(struct gl_walker *walker, uintptr_t address)
{
    uintptr_t page = gl_align_down(address, GL_PAGE);
    walker->repeatable = false;
    if (address % sizeof address || !page || (page != walker->probed_page && !is_readable(page)))
        return 0;
    walker->probed_page = page;
    return gl_load_word(address);
}

GL_INLINE uintptr_t read_word(struct gl_walker *walker, uintptr_t address)
{
    if (GL_UNLIKELY(!gl_range_has(walker->own_stack, address) || address % sizeof address))
        return read_elsewhere(walker, address);
    uintptr_t word = gl_load_word(address);
    struct gl_memo *trail = &walker->trail;
    size_t distance = (address - trail->frame) / sizeof word;
    if (GL_UNLIKELY(trail->count == GL_MEMO_CHECKS || distance >> DISTANCE_BITS ||
                    word > GL_ADDRESS_MASK))
        walker->repeatable = false;
    else
        trail->checks[trail->count++] = word << DISTANCE_BITS | distance;
    return word;
}

static struct gl_stack follow_rules(struct gl_walker *walker, uintptr_t frame)
{
    struct gl_stack stack = {.frames = walker->frames, .flags = GL_STACK_TRUNCATED};
    /* The frame pointer is read only where a rule needs it: elsewhere it is any old value. */
    uintptr_t sp = frame + 16, bp_at = frame, address = read_word(walker, frame + 8);
    for (unsigned step = 0; address && step < MOST_STEPS; step++) {
        struct gl_rule rule = gl_rule_for(address);
        if (!(rule.flags & GL_RULE_HIDDEN)) {
            walker->frames[stack.depth++] = address;
            stack.generation = (uint32_t)gl_max(stack.generation, rule.generation);
        }
        if (rule.flags & (GL_RULE_OUTERMOST | GL_RULE_OPAQUE) || stack.depth == GL_STACK_DEPTH) {
            stack.flags = rule.flags & GL_RULE_OUTERMOST ? 0 : GL_STACK_TRUNCATED;
            walker->repeatable &= rule.flags & GL_RULE_KNOWN;
            break;
        }
        uintptr_t base = rule.flags & GL_RULE_FROM_BP ? read_word(walker, bp_at) : sp;
        uintptr_t end = base + gl_rule_bytes(rule.frame_words, GL_RULE_FRAME_BITS);
        if (rule.flags & GL_RULE_SAVES_BP)
            bp_at = end + gl_rule_bytes(rule.bp_words, GL_RULE_BP_BITS);
        sp = GL_UNLIKELY(rule.flags & GL_RULE_INDIRECT) ? read_word(walker, end) : end;
        /* Rules and reports both look at the byte before an address. */
        address = GL_UNLIKELY(rule.flags & GL_RULE_SIGNAL) ? read_word(walker, end + 8) + 1
                                                           : read_word(walker, sp - 8);
    }
    return stack;
}

GL_NOINLINE static uint32_t walk(struct gl_walker *walker, uintptr_t frame,
                                 enum gl_allocator called, struct gl_memo *memo)
{
    if (!gl_range_has(walker->own_stack, frame))
        extend_own_stack(walker, frame);
    walker->probed_page = gl_align_down(frame, GL_PAGE);
    walker->repeatable = true;
    walker->trail.frame = frame;
    walker->trail.called = (uint8_t)called;
    walker->trail.count = 0;
    walker->trail.version = walker->version;
    struct gl_stack stack = follow_rules(walker, frame);
    stack.flags |= (uint16_t)(called << GL_STACK_ALLOCATOR_SHIFT |
                              (gl_lineage.forks & (unsigned)GL_FORKS_MASK) << GL_STACK_FORKS_SHIFT);
    uint32_t id = gl_stack_table_add(stack);
    walker->trail.stack = id;
    if (memo && walker->repeatable)
        memcpy(memo, &walker->trail, offsetof(struct gl_memo, checks[walker->trail.count]));
    if (!walker->memos && ++walker->walks % WALKS_BEFORE_MEMOS == 0)
        walker->memos = gl_own_alloc(sizeof *walker->memos << MEMO_BITS);
    return id;
}

/* Returns 0 if the stack still holds every word of `memo`, else something about the first that
 * differs. */
GL_INLINE uint64_t first_difference(const struct gl_memo *memo, uintptr_t frame)
{
    for (const uint64_t *check = memo->checks; check < memo->checks + memo->count; check++) {
        uintptr_t word = gl_load_word(frame + (uint16_t)*check * sizeof word);
        if (GL_UNLIKELY(word != *check >> DISTANCE_BITS))
            return word << DISTANCE_BITS | (uint16_t)*check | UINT64_C(1) << 63;
    }
    return 0;
}

/* The memos of one frame address form a tree: where one differs, the word found picks the next. */
uint32_t gl_walk(struct gl_walker *walker, uintptr_t frame, enum gl_allocator called)
{
    GL_CHECK("lock.stopped", gl_stops_are_deferred());
    if (GL_UNLIKELY(walker->rules_version != gl_load_relaxed(&gl_rules.version)))
        forget_memos(walker);
    if (!walker->memos)
        return walk(walker, frame, called, NULL);
    struct gl_memo *memo = NULL;
    uint64_t key = frame + called;
    for (unsigned hop = 0; hop < MEMO_HOPS; hop++) {
        key = gl_hash_mix(key ^ key >> 32);
        memo = &walker->memos[key >> (64 - MEMO_BITS)];
        if (memo->frame != frame || memo->called != called || memo->version != walker->version)
            break;
        uint64_t difference = first_difference(memo, frame);
        if (!difference)
            return memo->stack;
        key += difference;
    }
    return walk(walker, frame, called, memo);
}
