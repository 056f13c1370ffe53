/* mprotect.c - the barrier that write-protects clean pages and takes the faults. */
#include "scan/barrier/mprotect.h"

#include "scan/barrier/barrier.h"
#include "scan/barrier/cards.h"
#include "scan/barrier/probe.h"
#include "scan/os/pages.h"
#include "scan/os/program_flags.h"
#include "scan/stats/stats.h"
#include "scan/threads/sigactions.h"
#include "scan/threads/stop.h"

#include <errno.h>
#include <sys/mman.h>

/* The most that changes protection at once, since a faulting thread waits for it. */
#define PIECE (2 * GL_MIB)
/* What a handler may need round a stack pointer, and the kernel round a thread pointer. */
#define MARGIN (16 * GL_KIB)
enum { MOST_STACKS = 1024, MOST_CHANGES = 64, WIDEST_FAULT_PAGES = 32 };
enum { FAULTS_PER_DOUBLING = 1024, MOST_DOUBLINGS = 6 };

/* While STARTING, nothing is armed: threads turn dispatch on as the next stop releases them. */
enum state { OFF, STARTING, ON };

static struct {
    struct gl_lock lock;
    struct gl_heap *heap;
    _Atomic enum state state;
    /* Outside the heap. A count beyond its array means "anywhere", and no root is armed. */
    _Atomic size_t stack_count;
    size_t change_count;
    _Atomic size_t fault_count; /* while marking, since the heap was last harvested */
    struct gl_range stacks[MOST_STACKS];
    struct gl_range changes[MOST_CHANGES]; /* remapped since the mappings were last read */
} barrier;

static void lock(void)
{
    GL_CHECK("lock.signals", gl_handlers_cannot_run());
    gl_lock(&barrier.lock, GL_RANK_MPROTECT);
}

static bool in_heap(uintptr_t address)
{
    return gl_area_has(&barrier.heap->chunks.space, address);
}

/* ---- In the program's threads ---- */

void gl_mprotect_lapse(void)
{
    lock();
    gl_cards_open(GL_EVERYWHERE);
    barrier.state = OFF;
    gl_dispatch_set_wanted(false);
    gl_unlock(&barrier.lock);
}

static bool is_exempt(struct gl_range stack)
{
    if (in_heap(stack.end - 1)) {
        const struct gl_span *span =
            gl_entry_span(gl_chunks_entry(&barrier.heap->chunks, stack.end - 1));
        return !span || span->flags & GL_SPAN_STACK;
    }
    size_t count = barrier.stack_count;
    for (size_t i = 0; i < count && count <= MOST_STACKS; i++)
        if (barrier.stacks[i].start + GL_PAGE <= stack.start && stack.end <= barrier.stacks[i].end)
            return true;
    return count > MOST_STACKS || barrier.state == OFF;
}

static void open_roots(void)
{
    GL_CHECK_LOCKED(&barrier.lock);
    struct gl_range heap = gl_chunks_range(&barrier.heap->chunks);
    gl_cards_open((struct gl_range){0, heap.start});
    gl_cards_open((struct gl_range){heap.end, UINTPTR_MAX});
}

void gl_mprotect_exempt(struct gl_range stack)
{
    if (stack.start >= stack.end || is_exempt(stack))
        return;
    lock();
    if (in_heap(stack.end - 1)) {
        struct gl_span *span = gl_entry_span(gl_chunks_entry(&barrier.heap->chunks, stack.end - 1));
        if (span) {
            gl_cards_open(gl_span_range(span));
            span->flags |= GL_SPAN_STACK;
        }
    } else {
        stack =
            gl_range_pages((struct gl_range){gl_excess(stack.start, MARGIN), stack.end + MARGIN});
        gl_cards_open(stack);
        if (barrier.stack_count < MOST_STACKS)
            barrier.stacks[barrier.stack_count] = stack;
        else
            open_roots();
        barrier.stack_count++;
    }
    gl_unlock(&barrier.lock);
}

void gl_mprotect_pin(struct gl_thread *thread, const struct gl_range *ranges, size_t count)
{
    struct gl_dispatch_state *state = gl_dispatch_state(thread);
    if (!count && !state->pin_count)
        return;
    lock();
    state->pin_count = count;
    for (size_t i = 0; i < count; i++) {
        state->pins[i] = ranges[i];
        gl_cards_open(ranges[i]);
    }
    gl_unlock(&barrier.lock);
}

static void note_change(struct gl_range range, uint8_t span_flags)
{
    GL_CHECK_LOCKED(&barrier.lock);
    gl_cards_open(range);
    /* Whole spans, since the heap later changes their protection without looking at cards. */
    struct gl_range rest = range;
    for (struct gl_span *span; (span = gl_heap_next_span(barrier.heap, &rest));) {
        span->flags |= span_flags;
        gl_cards_open(gl_span_range(span));
    }
    if (barrier.change_count < MOST_CHANGES)
        barrier.changes[barrier.change_count] = range;
    barrier.change_count++;
}

static void before_remapping(struct gl_range pages)
{
    if (barrier.state == OFF)
        return;
    gl_keep_stack_writable();
    uint64_t mask = gl_signal_mask(SIG_SETMASK, GL_ALL_SIGNALS);
    lock();
    gl_cards_open(pages);
    gl_unlock(&barrier.lock);
    gl_signal_mask(SIG_SETMASK, mask);
}

static long make_call(const struct gl_request *request)
{
    const uintptr_t *args = request->args;
    return gl_sys_raw(request->number, args[0], args[1], args[2], args[3], args[4], args[5]);
}

long gl_mprotect_remap(const struct gl_request *request, const struct gl_remapping *change)
{
    lock();
    note_change(change->ranges[0], change->span_flags);
    if (change->ranges[1].end)
        note_change(change->ranges[1], change->span_flags);
    long result = make_call(request);
    /* The armed stretches may have used up the mappings that the program had left. */
    bool in_place = request->number == SYS_mremap && !(request->args[3] & MREMAP_MAYMOVE);
    if (result == -ENOMEM && !in_place && gl_cards_any_armed()) {
        gl_cards_open(GL_EVERYWHERE);
        result = make_call(request);
    }
    gl_unlock(&barrier.lock);
    return result;
}

/* A program that has written the pages before this one is likely to go on. One that has faulted
 * all over is likely to hit the neighbours, which are quicker to rescan than to fault on. */
static struct gl_range pages_to_open(uintptr_t page)
{
    size_t behind = 0;
    while (behind < WIDEST_FAULT_PAGES && !gl_cards_is_armed(page - (behind + 1) * GL_PAGE))
        behind++;
    barrier.fault_count += barrier.heap->phase == GL_HEAP_MARKING;
    size_t block = GL_PAGE << gl_min(barrier.fault_count / FAULTS_PER_DOUBLING, MOST_DOUBLINGS);
    uintptr_t end = gl_max(page + (behind + 1) * GL_PAGE, gl_align_up(page + 1, block));
    return (struct gl_range){gl_align_down(page, block), end};
}

bool gl_mprotect_on_fault(const siginfo_t *info, ucontext_t *context)
{
    if (info->si_signo != SIGSEGV || info->si_code != SEGV_ACCERR || !gl_context_was_write(context))
        return false;
    uintptr_t address = (uintptr_t)info->si_addr, sp = *gl_context_sp(context);
    gl_mprotect_exempt((struct gl_range){sp - GL_RED_ZONE, sp});
    uint64_t start_ns = gl_clock_ns(CLOCK_MONOTONIC);
    lock();
    bool armed = gl_cards_is_armed(address);
    if (armed)
        gl_cards_open(pages_to_open(gl_align_down(address, GL_PAGE)));
    bool retry =
        armed || gl_page_is_writable(address); /* someone else may have opened it meanwhile */
    gl_unlock(&barrier.lock);
    if (retry)
        gl_stats_delay(GL_DELAY_FAULT, start_ns, gl_clock_ns(CLOCK_MONOTONIC) - start_ns);
    return retry;
}

/* ---- Arming ---- */

static void consider(struct gl_range *lowest, struct gl_range within, struct gl_range obstacle)
{
    obstacle = gl_range_clip(obstacle, within);
    if (obstacle.start < obstacle.end && obstacle.start < lowest->start)
        *lowest = gl_range_pages(obstacle);
}

static struct gl_range around(uintptr_t address)
{
    return (struct gl_range){gl_excess(address, MARGIN), address + MARGIN};
}

/* Under the lock: the lowest pages of `within` that must stay writable. */
static struct gl_range first_obstacle(struct gl_range within, bool heap)
{
    GL_CHECK_LOCKED(&barrier.lock);
    struct gl_range lowest = {within.end, within.end};
    for (uintptr_t at = gl_align_down(within.start, GL_CHUNK); heap && at < lowest.start;
         at += GL_CHUNK) {
        const struct gl_span *span = gl_entry_span(gl_chunks_entry(&barrier.heap->chunks, at));
        if (!span || span->flags & (GL_SPAN_PROTECTED | GL_SPAN_STACK))
            consider(&lowest, within, (struct gl_range){at, at + GL_CHUNK});
    }
    if (lowest.start == within.start)
        return lowest;
    if (!heap && (barrier.stack_count > MOST_STACKS || barrier.change_count > MOST_CHANGES))
        return within;
    for (size_t i = 0; !heap && i < barrier.stack_count; i++)
        consider(&lowest, within, barrier.stacks[i]);
    for (size_t i = 0; !heap && i < barrier.change_count; i++)
        consider(&lowest, within, barrier.changes[i]);
    GL_FOR_THREADS(thread)
    {
        if (thread->tid <= 0)
            continue;
        const struct gl_dispatch_state *state = gl_dispatch_state(thread);
        for (size_t i = 0; thread->state >= GL_IN_CALL && i < state->pin_count; i++)
            consider(&lowest, within, state->pins[i]);
        consider(&lowest, within, around(thread->control_block));
        consider(&lowest, within, around(gl_thread_rseq_area(thread)));
        consider(&lowest, within, around((uintptr_t)thread->local));
        consider(&lowest, within, thread->stack);
        uintptr_t altstack = (uintptr_t)thread->program_altstack.ss_sp;
        consider(&lowest, within,
                 (struct gl_range){altstack, altstack + thread->program_altstack.ss_size});
    }
    return lowest;
}

static void arm(struct gl_range pages, bool heap)
{
    while (pages.start < pages.end && barrier.state == ON) {
        struct gl_range piece = {pages.start,
                                 gl_min(gl_align_up(pages.start + 1, PIECE), pages.end)};
        if (!gl_cards_cover(piece))
            return;
        lock();
        struct gl_range obstacle = first_obstacle(piece, heap);
        if (barrier.state == ON)
            gl_cards_arm((struct gl_range){piece.start, obstacle.start});
        gl_unlock_fairly(&barrier.lock);
        pages.start = obstacle.end;
    }
}

/* For the check: the kernel must refuse a write at both ends of each run that counts as clean. */
static bool clean_pages_are_protected(struct gl_range rest)
{
    bool refused = true;
    lock();
    for (struct gl_range run; run = gl_cards_first_run(rest, true), run.start < run.end;
         rest.start = run.end)
        refused &= !gl_page_is_writable(run.start) && !gl_page_is_writable(run.end - GL_PAGE);
    gl_unlock(&barrier.lock);
    return refused;
}

static void harvest_heap(bool rearm, gl_range_visitor *visit, void *context)
{
    struct gl_range rest = gl_chunks_range(&barrier.heap->chunks);
    for (struct gl_range part;
         part = gl_chunks_first_in_memory(&barrier.heap->chunks, rest), part.start < part.end;
         rest.start = part.end) {
        GL_CHECK("barrier.clean", rearm || clean_pages_are_protected(part));
        for (struct gl_range run; run = gl_cards_first_run(part, false), run.start < run.end;
             part.start = run.end) {
            if (rearm)
                arm(run, true);
            gl_barrier_report(context, visit, run);
        }
    }
    barrier.fault_count = 0;
}

struct root_harvest {
    bool rearm;
    gl_range_visitor *visit;
    void *context;
};

static void harvest_touched(void *context, struct gl_range run)
{
    const struct root_harvest *harvest = context;
    if (harvest->rearm && (run.end - run.start >= GL_SMALLEST_TRACKED_ROOT ||
                           gl_cards_is_armed(run.start - 1) || gl_cards_is_armed(run.end)))
        arm(run, false);
    harvest->visit(harvest->context, run);
}

static bool harvest_root(struct gl_range part, struct gl_range mapping, bool rearm,
                         gl_range_visitor *visit, void *context)
{
    if (mapping.end - mapping.start < GL_SMALLEST_TRACKED_ROOT &&
        !gl_cards_is_armed(part.start - 1) && !gl_cards_is_armed(part.start) &&
        !gl_cards_is_armed(part.end))
        return false;
    GL_CHECK("barrier.clean", rearm || clean_pages_are_protected(part));
    for (struct gl_range run; run = gl_cards_first_run(part, false), run.start < run.end;
         part.start = run.end) {
        /* A small gap is armed whole, or each pause would ask whether it was touched. That comes
         * before the question, so a first touch is either reported or faults (barrier.clean). */
        bool gap = rearm && run.end - run.start < GL_SMALLEST_TRACKED_ROOT &&
                   gl_cards_is_armed(run.start - 1) && gl_cards_is_armed(run.end);
        if (gap)
            arm(run, false);
        struct root_harvest harvest = {rearm && !gap, visit, context};
        gl_pages_each(run, GL_PAGES_ANONYMOUS, harvest_touched, &harvest);
    }
    return true;
}

/* ---- Beginning and ending ---- */

static const char *begin(struct gl_heap *heap)
{
    const char *objection = gl_barrier_probe_data_limit();
    if (objection)
        return objection;
    if (gl_dispatch_saw_tracer())
        return "the program is being traced";
    barrier.heap = heap;
    heap->before_remapping = before_remapping;
    gl_dispatch_install();
    lock();
    bool asynchronous = gl_asynchronous_io;
    if (barrier.state == OFF && !asynchronous) {
        GL_CHECK("barrier.clean", !gl_cards_any_armed()); /* a lapse leaves every page dirty */
        barrier.stack_count = 0;
        barrier.change_count = MOST_CHANGES + 1;
        barrier.state = STARTING;
        gl_dispatch_set_wanted(true);
    }
    gl_unlock(&barrier.lock);
    return asynchronous ? "the program uses asynchronous I/O" : NULL;
}

static void stopped(void)
{
    GL_CHECK("world.stopped", gl_world_is_stopped());
    enum state starting = STARTING;
    atomic_compare_exchange_strong(&barrier.state, &starting, ON);
}

static bool lapsed(void)
{
    return barrier.state != ON;
}

static bool mappings_changed(void)
{
    lock();
    bool changed = barrier.change_count || barrier.state != ON;
    barrier.change_count = barrier.state == ON ? 0 : MOST_CHANGES + 1;
    gl_unlock(&barrier.lock);
    return changed;
}

static void open_piecewise(struct gl_range rest)
{
    for (struct gl_range run; run = gl_cards_first_run(rest, true), run.start < run.end;) {
        for (; run.start < run.end; run.start = rest.start) {
            rest.start = gl_min(gl_align_up(run.start + 1, PIECE), run.end);
            lock();
            gl_cards_open((struct gl_range){run.start, rest.start});
            gl_unlock_fairly(&barrier.lock);
        }
    }
}

static void end(bool keep_heap)
{
    if (!barrier.heap)
        return;
    struct gl_range heap = gl_chunks_range(&barrier.heap->chunks);
    open_piecewise((struct gl_range){0, heap.start});
    open_piecewise((struct gl_range){heap.end, gl_align_down(UINTPTR_MAX, GL_PAGE)});
    if (keep_heap)
        return;
    open_piecewise(heap);
    gl_mprotect_lapse();
}

/* Nothing is armed in a child, since a trapped fork ends the barrier first. */
static void leave(bool forked)
{
    if (!forked) {
        end(false);
        return;
    }
    barrier.lock = (struct gl_lock){0};
    barrier.state = OFF;
}

const struct gl_barrier gl_mprotect_barrier = {
    .kind = GL_BARRIER_MPROTECT,
    .begin = begin,
    .stopped = stopped,
    .lapsed = lapsed,
    .harvest_heap = harvest_heap,
    .harvest_root = harvest_root,
    .mappings_changed = mappings_changed,
    .alters_protection = gl_cards_any_armed,
    .end = end,
    .leave = leave,
};
