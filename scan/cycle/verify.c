/* verify.c - a second marking with the world stopped, as plain as can be, that checks the first. */
#include "scan/cycle/steps.h"
#include "scan/heap/verify_exemptions.h"
#include "scan/mark/guarded_words.h"
#include "scan/os/guard.h"
#include "scan/os/log.h"
#include "scan/os/pages.h"
#include "scan/threads/sigactions.h"

#define SPARSE_BLOCK (4 * GL_MIB)

struct verification {
    struct gl_heap *heap;
    struct gl_vector blocks;    /* of gl_range, waiting to be scanned */
    const struct gl_root *root; /* being scanned; NULL for a block */
    struct gl_range block, range;
};

static _Noreturn void report(const struct verification *verification, uintptr_t at,
                             struct gl_slot slot)
{
    static const char *const kinds[] = {[GL_ROOT_DATA] = "static data",
                                        [GL_ROOT_STACK] = "a stack",
                                        [GL_ROOT_REGISTERS] = "a register",
                                        [GL_ROOT_MAPPING] = "a mapping",
                                        [GL_ROOT_KERNEL] = "the kernel"};
    const struct gl_root *root = verification->root;
    gl_log("verify: marking missed the block at %p (up to %zu bytes), held by the word at %p in %s "
           "from %p",
           (void *)gl_slot_range(slot).start, gl_slot_usable_size(slot), (void *)at,
           root ? kinds[root->kind] : "the block",
           (void *)(root ? root->mapping.start : verification->block.start));
    gl_actions_die_by(SIGABRT);
}

static void check_word(void *context, uintptr_t at, uintptr_t address)
{
    struct verification *verification = context;
    struct gl_heap *heap = verification->heap;
    struct gl_slot slots[2];
    for (unsigned count = gl_words_resolve(heap, address, slots); count--;) {
        struct gl_slot slot = slots[count];
        _Atomic uint8_t *mark = &gl_heap_marks(heap, slot.span)[slot.index];
        if (*mark == GL_VERIFIED || !(gl_slot_state(slot) & GL_SLOT_ALLOCATED) ||
            slot.span->parking) /* no barrier watches those */
            continue;
        if (*mark == GL_MARKED) {
            gl_store_relaxed(mark, GL_VERIFIED);
            struct gl_range *waiting = gl_vector_push(&verification->blocks, sizeof *waiting);
            if (waiting)
                *waiting = gl_slot_range(slot);
        } else if (*mark != GL_FORGOTTEN && !gl_heap_is_doubtful(heap, address) &&
                   !gl_heap_is_doubtful(heap, address + GL_REACH_BACK)) {
            report(verification, at, slot); /* and the word was not stale when it was scanned */
        }
    }
}

static void check_directly(void *context)
{
    gl_words_each(((struct verification *)context)->range, check_word, context);
}

static void check_range(void *context, struct gl_range range)
{
    struct verification *verification = context;
    verification->range =
        (struct gl_range){gl_align_down(range.start, 8), gl_align_up(range.end, 8)};
    if (!gl_guarded(0, check_directly, verification))
        gl_words_carefully(0, verification->range, check_word, verification);
}

static void check_root_range(void *context, const struct gl_root *root, struct gl_range range)
{
    ((struct verification *)context)->root = root;
    check_range(context, range);
}

static void check_root_word(void *context, const struct gl_root *root, uintptr_t address)
{
    ((struct verification *)context)->root = root;
    check_word(context, 0, address);
}

static void restore_marks(struct gl_heap *heap)
{
    struct gl_range rest = GL_EVERYWHERE;
    for (struct gl_span *span; (span = gl_heap_next_span(heap, &rest));) {
        _Atomic uint8_t *marks = gl_heap_marks(heap, span);
        for (size_t at = 0; at < heap->classes[span->class].table_bytes; at += 8) {
            uint64_t word = gl_bytes_load(&marks[at]);
            gl_bytes_store(&marks[at], word - gl_bytes_with(word, GL_VERIFIED));
        }
    }
}

bool gl_cycle_registers_are_marked(const struct gl_cycle *cycle)
{
    GL_FOR_THREADS(thread)
    {
        /* A signal may have a waiter record its registers at any time. */
        if (thread->tid <= 0 || thread->suspended_in != gl_world_announced_stop() ||
            thread->wait.checks_in)
            continue;
        for (size_t i = 0; i < gl_min(thread->register_count, GL_REGISTER_WORDS); i++) {
            struct gl_slot slot;
            if (gl_heap_find(cycle->heap, thread->registers[i], &slot) &&
                gl_heap_marks(cycle->heap, slot.span)[slot.index] != GL_MARKED)
                return false;
        }
    }
    return true;
}

void gl_cycle_verify_marks(struct gl_cycle *cycle)
{
    GL_CHECK("world.stopped", gl_world_is_stopped());
    struct verification verification = {.heap = cycle->heap};
    struct gl_root_pass pass = {.range = check_root_range,
                                .word = check_root_word,
                                .context = &verification,
                                .stopped = true};
    if (!cycle->heap->doubtful || gl_roots_list(&cycle->roots, NULL, false))
        return;
    gl_roots_visit(&cycle->roots, &pass);
    verification.root = NULL;
    while (verification.blocks.count) {
        struct gl_range block = verification.block =
            ((struct gl_range *)verification.blocks.items)[--verification.blocks.count];
        if (block.end - block.start < SPARSE_BLOCK && !gl_may_be_served(cycle->heap, block.start))
            check_range(&verification, block);
        else
            gl_pages_each(block, GL_PAGES_ANONYMOUS, check_range, &verification);
    }
    gl_vector_free(&verification.blocks, sizeof(struct gl_range));
    restore_marks(cycle->heap);
}
