#include "scan/roots/roots.h"

#include "scan/held/held.h"
#include "scan/mark/words.h"
#include "scan/os/pages.h"
#include "scan/os/proc.h"
#include "scan/os/program_flags.h"
#include "scan/roots/thread_stacks.h"
#include "scan/threads/stop.h"

/* Up to this size, reading a data segment costs less than asking which pages were written. */
#define SMALL_SEGMENT (16 * GL_KIB)
#define LARGEST_GUARD (64 * GL_KIB)
/* A shared page may be on disk. Mappings up to this size are read whole if so. */
#define LARGEST_READ_WHOLE (64 * GL_MIB)
/* A brief pass reads no more than this of small mappings. */
#define BRIEF_BYTES (2 * GL_MIB)
/* A hurried pass does not walk the page tables of more than this. */
#define VAST_MAPPING (256 * GL_MIB)
enum { PAGES_AHEAD = 4096 };

/* Which pages were touched in a row of small mappings. One question serves them all. */
struct lookahead {
    struct gl_range pages;
    uint64_t touched[PAGES_AHEAD / 64];
};

struct walk {
    struct gl_roots *roots;
    const struct gl_root_pass *pass;
    const struct gl_mapping *mapping;
    struct gl_root root;
    struct gl_range reach; /* the part being visited, and the neighbours that continue it */
    uintptr_t emitted_until;
    size_t next_stack, small_bytes;
    struct lookahead ahead;
    const char *failure;
};

void gl_roots_forget(struct gl_roots *roots)
{
    roots->constant.count = roots->mappings.count = 0;
}

/* The store's mappings are heap, and nothing may touch their pages. */
static void leave_out_evicted(struct gl_roots *roots)
{
    struct gl_mapping *all = roots->mappings.items;
    size_t kept = 0;
    for (size_t i = 0; i < roots->mappings.count; i++)
        if (all[i].backing == GL_BACKING_ANONYMOUS ||
            !gl_chunks_any(&roots->heap->chunks, GL_CHUNKS_EVICTED,
                           gl_range_at(all[i].range.start, 1)))
            all[kept++] = all[i];
    roots->mappings.count = kept;
}

const char *gl_roots_list(struct gl_roots *roots, const struct gl_barrier *barrier, bool detailed)
{
    /* A stack grows without a call, which shows in the size. */
    bool watched = barrier && barrier->mappings_changed;
    bool changed = !watched || barrier->mappings_changed();
    uint64_t mapped_bytes = watched ? gl_proc_stat_number(GL_STAT_MAPPED_BYTES) : 0;
    if (changed || !roots->mappings.count || !mapped_bytes || mapped_bytes != roots->mapped_bytes) {
        roots->mapped_bytes = mapped_bytes;
        roots->read_at = gl_protection_changes;
        const char *failure = gl_maps_read(&roots->mappings, detailed);
        if (failure)
            return failure;
        roots->listed = roots->mappings.count;
        leave_out_evicted(roots);
    }
    return gl_stacks_list(&roots->stacks, &roots->mappings) ? NULL : "no memory to list the stacks";
}

bool gl_roots_can_hurry(const struct gl_roots *roots)
{
    GL_FOR_THREADS(thread)
    {
        if (!gl_world_found_stirred(thread) || gl_range_has(thread->stack, thread->sp))
            continue;
        const struct gl_mapping *mapping = gl_maps_from(&roots->mappings, thread->sp);
        if (!mapping || !gl_range_has(mapping->range, thread->sp))
            return false;
    }
    return true;
}

void gl_roots_flag_protected_spans(const struct gl_roots *roots)
{
    const struct gl_mapping *all = roots->mappings.items;
    for (size_t i = 0; i < roots->mappings.count; i++) {
        if (all[i].backing != GL_BACKING_ANONYMOUS)
            gl_heap_flag(roots->heap, all[i].range, GL_SPAN_PROTECTED | GL_SPAN_REMAPPED);
        else if (!all[i].readable || !all[i].writable || all[i].executable)
            gl_heap_flag(roots->heap, all[i].range, GL_SPAN_PROTECTED);
    }
}

static void emit(void *context, struct gl_range range)
{
    struct walk *walk = context;
    if (range.start >= range.end)
        return;
    /* A pointer may lie across the border of two mappings, such as a module's data and bss. */
    range.start -= range.start == walk->emitted_until ? 8 : 0;
    walk->emitted_until = range.end;
    walk->pass->range(walk->pass->context, &walk->root, range);
}

/* A pointer may lie across the border between a dirty page and a clean one. */
static void emit_dirty(void *context, struct gl_range range)
{
    struct walk *walk = context;
    emit(walk, gl_range_clip((struct gl_range){range.start - 8, range.end + 8}, walk->reach));
}

static bool is_private_memory(const struct gl_mapping *mapping)
{
    return mapping->backing == GL_BACKING_ANONYMOUS && !mapping->shared;
}

/* Returns the mapping `step` places away, if it is private memory that touches this one. */
static const struct gl_mapping *neighbour(const struct walk *walk, int step)
{
    const struct gl_mapping *all = walk->roots->mappings.items, *mapping = walk->mapping;
    if (mapping == (step < 0 ? all : all + walk->roots->mappings.count - 1))
        return NULL;
    const struct gl_mapping *other = mapping + step;
    bool touches =
        other->range.end == mapping->range.start || other->range.start == mapping->range.end;
    return touches && is_private_memory(other) ? other : NULL;
}

static bool visit_tracked(struct walk *walk, struct gl_range part)
{
    const struct gl_mapping *mapping = walk->mapping;
    /* Inside the heap's range, harvest_heap has already taken the dirty pages. */
    if (gl_area_has(&walk->roots->heap->chunks.space, part.start))
        return false;
    const struct gl_mapping *below = neighbour(walk, -1), *above = neighbour(walk, 1);
    /* Stacks are written in signal handlers. The collector's areas may have grown just now. */
    bool is_stack =
        below && !below->readable && below->range.end - below->range.start <= LARGEST_GUARD;
    bool near_own = part.start >> GL_TAG_SHIFT >= GL_OWN_TAG &&
                    part.start < walk->roots->heap->chunks.space.base + GL_HEAP_MAX;
    /* The mprotect barrier gives back reading and writing, and no more. */
    bool loses_execution = mapping->executable && walk->pass->barrier->kind == GL_BARRIER_MPROTECT;
    bool rearm = !walk->pass->stopped && mapping->readable && mapping->writable && !is_stack &&
                 !near_own && !loses_execution;
    walk->reach = mapping->range;
    walk->reach.start -= below && below->readable ? 8 : 0;
    walk->reach.end += above && above->readable ? 8 : 0;
    return part.start % GL_PAGE == 0 && part.end % GL_PAGE == 0 &&
           walk->pass->barrier->harvest_root(part, mapping->range, rearm, emit_dirty, walk);
}

static void visit_shared(struct walk *walk, struct gl_range part)
{
    enum gl_backing backing = walk->mapping->backing;
    bool small = part.end - part.start <= LARGEST_READ_WHOLE;
    /* Asking the page cache takes time for every page, and reading what it has sets off readahead.
     * Only the pass that is followed by the verdict needs to, if the page map can tell instead. */
    bool asks_cache = walk->pass->stopped || gl_proc_fd(GL_PROC_PAGEMAP) < 0;
    enum gl_pages which = asks_cache ? GL_PAGES_CACHED : GL_PAGES_MAPPED;
    if (backing == GL_BACKING_RING) {
        emit(walk, part);
        return;
    }
    bool blind = walk->roots->exact && !small && backing == GL_BACKING_MEMORY_FILE &&
                 gl_reading_would_allocate(part.end - part.start - LARGEST_READ_WHOLE);
    if (blind && walk->roots->reusing)
        walk->failure = "without mincore, reading shared memory would allocate it";
    if (!walk->roots->exact || blind) {
        gl_pages_each_known_present(gl_range_pages(part), emit, walk);
        return;
    }
    if (backing == GL_BACKING_FILE && !walk->mapping->writable) {
        which = GL_PAGES_MAPPED;
    } else if (small && (backing == GL_BACKING_FILE || gl_system_has_swap())) {
        uintptr_t end = walk->mapping->readable ? gl_pages_end_of_file(part) : part.end;
        emit(walk, (struct gl_range){part.start, end});
        part.start = end;
    }
    if (part.start < part.end)
        gl_pages_each(part, which, emit, walk);
}

static bool is_constant(const struct gl_mapping *mapping)
{
    return mapping->backing == GL_BACKING_FILE && !mapping->writable;
}

static bool is_left_out(struct walk *walk, struct gl_range part)
{
    const struct gl_mapping *mapping = walk->mapping;
    size_t bytes = part.end - part.start;
    if (walk->pass->most_mappings && bytes >= VAST_MAPPING)
        return true;
    if (!walk->pass->brief || (walk->pass->barrier && !mapping->shared))
        return false;
    if (bytes >= GL_SMALLEST_TRACKED_ROOT || is_constant(mapping) || !mapping->readable)
        return true;
    walk->small_bytes += bytes;
    return walk->small_bytes > BRIEF_BYTES;
}

static bool is_small_private_memory(const struct gl_mapping *mapping)
{
    return is_private_memory(mapping) &&
           mapping->range.end - mapping->range.start < GL_SMALLEST_TRACKED_ROOT;
}

static void note_touched(void *context, struct gl_range run)
{
    struct lookahead *ahead = context;
    for (uintptr_t at = run.start; at < run.end; at += GL_PAGE) {
        size_t page = (at - ahead->pages.start) / GL_PAGE;
        ahead->touched[page / 64] |= UINT64_C(1) << page % 64;
    }
}

static bool is_touched(const struct lookahead *ahead, uintptr_t address)
{
    size_t page = (address - ahead->pages.start) / GL_PAGE;
    return ahead->touched[page / 64] >> page % 64 & 1;
}

static void look_ahead(struct walk *walk)
{
    const struct gl_mapping *all = walk->roots->mappings.items, *next = walk->mapping + 1;
    size_t count = walk->roots->mappings.count, most = walk->pass->most_mappings;
    const struct gl_mapping *end = all + (most ? gl_min(most, count) : count);
    struct gl_range pages = walk->mapping->range;
    for (; next < end && next->range.start == pages.end && is_small_private_memory(next) &&
           next->range.end - pages.start <= PAGES_AHEAD * GL_PAGE;
         next++)
        pages.end = next->range.end;
    walk->ahead = (struct lookahead){.pages = pages};
    gl_pages_each(pages, GL_PAGES_ANONYMOUS, note_touched, &walk->ahead);
}

static void visit_small(struct walk *walk, struct gl_range part)
{
    if (!gl_range_has(walk->ahead.pages, part.start))
        look_ahead(walk);
    for (uintptr_t start = part.start, at = start; at < part.end;) {
        bool touched = is_touched(&walk->ahead, at);
        at = gl_min(gl_align_up(at + 1, GL_PAGE), part.end);
        if (touched && (at == part.end || !is_touched(&walk->ahead, at)))
            emit(walk, (struct gl_range){start, at});
        if (!touched)
            start = at;
    }
}

static void visit_plain(struct walk *walk, struct gl_range part)
{
    const struct gl_mapping *mapping = walk->mapping;
    bool anonymous = is_private_memory(mapping) || mapping->backing == GL_BACKING_MAIN_STACK;
    /* The bss follows the data. */
    bool data = !anonymous || (mapping != walk->roots->mappings.items && mapping[-1].writable &&
                               mapping[-1].backing == GL_BACKING_FILE &&
                               mapping[-1].range.end == mapping->range.start);
    walk->root = (struct gl_root){.kind = data && !mapping->shared ? GL_ROOT_DATA : GL_ROOT_MAPPING,
                                  .mapping = mapping->range,
                                  .key = -1};
    if (part.start >= part.end || is_left_out(walk, part))
        return;
    if (mapping->shared)
        visit_shared(walk, part);
    else if (!anonymous && mapping->writable && part.end - part.start <= SMALL_SEGMENT)
        emit(walk, part);
    else if (walk->pass->barrier && is_private_memory(mapping) && visit_tracked(walk, part))
        return;
    else if (is_small_private_memory(mapping))
        visit_small(walk, part);
    else
        gl_pages_each(part, anonymous ? GL_PAGES_ANONYMOUS : GL_PAGES_COPIED, emit, walk);
}

static void visit_stack(struct walk *walk, const struct gl_thread_stack *stack,
                        struct gl_range part, enum gl_pages which)
{
    walk->root.kind = GL_ROOT_STACK;
    walk->root.key = stack->tid;
    if (stack->used_from)
        emit(walk, (struct gl_range){gl_max(part.start, stack->used_from), part.end});
    else
        gl_pages_each(part, which, emit, walk);
}

static void visit_around_stacks(struct walk *walk, struct gl_range rest)
{
    const struct gl_thread_stack *stacks = walk->roots->stacks.items;
    for (; rest.start < rest.end && walk->next_stack < walk->roots->stacks.count;
         walk->next_stack++) {
        const struct gl_thread_stack *stack = &stacks[walk->next_stack];
        if (stack->range.end <= rest.start)
            continue;
        if (stack->range.start >= rest.end)
            break;
        struct gl_range part = gl_range_clip(stack->range, rest);
        visit_plain(walk, (struct gl_range){rest.start, part.start});
        if (!walk->pass->most_mappings) /* else it comes with its thread */
            visit_stack(walk, stack, part,
                        walk->mapping->shared ? GL_PAGES_CACHED : GL_PAGES_ANONYMOUS);
        rest.start = part.end;
        if (stack->range.end > rest.end)
            break;
    }
    visit_plain(walk, rest);
}

/* The lowest stretch of `within` that is the collector's. Heap pages that the program has replaced,
 * or that a clone would lack, count as roots. */
static struct gl_range first_own_part(const struct walk *walk, struct gl_range within)
{
    const struct gl_chunks *chunks = &walk->roots->heap->chunks;
    const struct gl_area *areas[] = {gl_own_area(), &chunks->table, &chunks->groups};
    bool is_heap = is_private_memory(walk->mapping) && !walk->mapping->lost_in_fork;
    struct gl_range first = gl_range_clip(walk->roots->own_data, within);
    for (size_t i = 0; i < GL_COUNT(areas) + is_heap; i++) {
        struct gl_range part = i < GL_COUNT(areas) ? gl_area_first_part(areas[i], within)
                                                   : gl_chunks_first_part(chunks, within);
        if (part.start < part.end && (first.start >= first.end || part.start < first.start))
            first = part;
    }
    return first.start < first.end ? first : (struct gl_range){within.end, within.end};
}

static bool is_scanned_constant(const struct walk *walk)
{
    const struct gl_mapping *mapping = walk->mapping;
    if (!walk->pass->barrier || !is_constant(mapping) ||
        walk->roots->constant_at != gl_protection_changes)
        return false;
    const struct gl_mapping *known = gl_maps_from(&walk->roots->constant, mapping->range.start);
    return known && known->range.start == mapping->range.start &&
           known->range.end == mapping->range.end && known->inode == mapping->inode;
}

static void remember_constant(struct gl_roots *roots)
{
    const struct gl_mapping *all = roots->mappings.items;
    roots->constant.count = 0;
    roots->constant_at = roots->read_at;
    for (size_t i = 0; i < roots->mappings.count; i++) {
        struct gl_mapping *added =
            is_constant(&all[i]) ? gl_vector_push(&roots->constant, sizeof *added) : NULL;
        if (added)
            *added = all[i];
    }
}

/* Old linkers leave 2 MiB between a library's code and its data, which the loader closes off. */
static bool is_gap_in_library(const struct walk *walk)
{
    const struct gl_mapping *all = walk->roots->mappings.items, *mapping = walk->mapping;
    return !mapping->readable && !mapping->shared && is_constant(mapping) && mapping > all &&
           mapping < all + walk->roots->mappings.count - 1 && mapping[-1].executable &&
           mapping[-1].inode == mapping->inode && mapping[1].inode == mapping->inode &&
           mapping[-1].range.end == mapping->range.start;
}

static void visit_mapping(struct walk *walk)
{
    /* Without the page map its pages would count as written, and could not be read. */
    if (is_gap_in_library(walk) && gl_proc_fd(GL_PROC_PAGEMAP) < 0)
        return;
    const struct gl_mapping *mapping = walk->mapping;
    bool inherited = !mapping->shared && !mapping->lost_in_fork;
    if (mapping->backing == GL_BACKING_DEVICE || is_scanned_constant(walk) ||
        walk->pass->share == (inherited ? GL_ROOTS_UNINHERITED : GL_ROOTS_INHERITED))
        return;
    for (struct gl_range rest = mapping->range; rest.start < rest.end;) {
        struct gl_range own = first_own_part(walk, rest);
        visit_around_stacks(walk, (struct gl_range){rest.start, own.start});
        rest.start = own.end;
    }
}

/* For a thread on a stack of the program's making, which may have been left out (parked.grace). */
static void visit_innermost_frames(struct walk *walk, const struct gl_thread *thread, uintptr_t sp)
{
    const struct gl_mapping *mapping = gl_maps_from(&walk->roots->mappings, sp);
    struct gl_range frames = gl_range_at(sp - GL_RED_ZONE, GL_SMALLEST_TRACKED_ROOT);
    if (mapping && gl_range_has(mapping->range, sp) && mapping->backing != GL_BACKING_MAIN_STACK &&
        !gl_range_has(thread->stack, sp))
        gl_pages_each(gl_range_clip(frames, mapping->range), GL_PAGES_MAPPED, emit, walk);
}

static void visit_thread(struct walk *walk, const struct gl_thread *thread)
{
    const struct gl_root_pass *pass = walk->pass;
    uintptr_t sp = gl_load_relaxed(&thread->sp);
    const uintptr_t kept[] = {sp, thread->control_block, thread->stack.start,
                              (uintptr_t)thread->start_argument,
                              (uintptr_t)thread->program_altstack.ss_sp};
    walk->root = (struct gl_root){.kind = GL_ROOT_REGISTERS, .key = thread->tid};
    for (size_t i = 0; i < GL_COUNT(kept); i++)
        if (gl_is_heap_address(kept[i] & GL_ADDRESS_MASK))
            pass->word(pass->context, &walk->root, kept[i] & GL_ADDRESS_MASK);
    for (size_t i = 0; i < gl_min(thread->register_count, GL_REGISTER_WORDS); i++)
        pass->word(pass->context, &walk->root, thread->registers[i]);
    if (pass->most_mappings && thread->tid > 0) {
        struct gl_thread_stack stack = gl_stack_of(thread, &walk->roots->mappings);
        visit_stack(walk, &stack, stack.range, GL_PAGES_ANONYMOUS);
    }
    if (((pass->brief && !pass->barrier) || pass->most_mappings) && sp)
        visit_innermost_frames(walk, thread, sp);
    /* A handler of the program's that an inline system call installed may run there. */
    if (gl_range_has(gl_thread_altstack(thread), sp)) {
        walk->root.kind = GL_ROOT_STACK;
        emit(walk, gl_thread_altstack(thread));
    }
}

static void visit_held(void *context, uintptr_t word, const char *what, int key)
{
    const struct gl_root_pass *pass = ((struct walk *)context)->pass;
    struct gl_root root = {.kind = GL_ROOT_KERNEL, .what = what, .key = key};
    pass->word(pass->context, &root, word & GL_ADDRESS_MASK);
}

const char *gl_roots_visit(struct gl_roots *roots, const struct gl_root_pass *pass)
{
    struct walk walk = {.roots = roots, .pass = pass};
    /* First, since a sleeping thread's read may yet move a pointer from a pipe to an untouched
     * page. */
    if (pass->stopped && !pass->barrier && pass->share != GL_ROOTS_INHERITED)
        gl_held_read_watched(true);
    bool hurried = pass->most_mappings != 0;
    for (size_t i = 0; i < roots->mappings.count && (!hurried || i < pass->most_mappings); i++) {
        walk.mapping = (const struct gl_mapping *)roots->mappings.items + i;
        visit_mapping(&walk);
    }
    if (pass->barrier && !pass->stopped && !hurried)
        remember_constant(roots);
    GL_FOR_THREADS(thread)
    {
        bool dormant = hurried && thread->tid > 0 && !gl_world_found_stirred(thread);
        if (thread->tid && !dormant && pass->share != GL_ROOTS_UNINHERITED)
            visit_thread(&walk, thread);
    }
    if (walk.failure || pass->share == GL_ROOTS_INHERITED)
        return walk.failure;
    return gl_held_visit(visit_held, &walk, pass->stopped,
                         pass->stopped && (pass->barrier || pass->brief));
}
