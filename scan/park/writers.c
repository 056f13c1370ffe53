#include "scan/park/writers.h"

#include "scan/held/held.h"
#include "scan/mark/words.h"
#include "scan/os/pages.h"
#include "scan/os/proc.h"
#include "scan/os/program_flags.h"
#include "scan/roots/maps.h"
#include "scan/threads/threads.h"

const char gl_writers_would_not_stop[] = "the program's threads could not be stopped";

static const char *objection(void)
{
    long pinned_kib = gl_proc_pinned_kib();
    if (pinned_kib < 0)
        return "the process's status cannot be read from /proc";
    return pinned_kib ? "the kernel has pinned pages that it may write at any time"
                      : gl_unseen_writer;
}

const char *gl_writers_check(struct gl_parking *parking)
{
    if (gl_pages_are_locked((struct gl_range){0}))
        return "locked memory cannot be told from other memory";
    const char *fault = objection();
    uintptr_t heap_end = gl_chunks_range(&parking->heap->chunks).end;
    return fault ? fault : gl_maps_read_details_below(&parking->mappings, heap_end);
}

bool gl_writers_left_plain(const struct gl_parking *parking, struct gl_range pages)
{
    while (pages.start < pages.end) {
        const struct gl_mapping *mapping = gl_maps_from(&parking->mappings, pages.start);
        if (!mapping || mapping->range.start > pages.start || mapping->shared ||
            !mapping->readable || !mapping->writable || mapping->executable || mapping->special ||
            (mapping->tracked && !parking->tracks_writes))
            return false;
        bool evicted =
            gl_chunks_any(&parking->heap->chunks, GL_CHUNKS_EVICTED, gl_range_at(pages.start, 1));
        if (evicted == (mapping->backing == GL_BACKING_ANONYMOUS))
            return false;
        pages.start = mapping->range.end;
    }
    return true;
}

static void hold(void *context, uintptr_t word, const char *what, int key)
{
    const struct gl_parking *parking = context;
    struct gl_span *span = gl_entry_span(gl_chunks_entry(&parking->heap->chunks, word));
    (void)what;
    (void)key;
    if (span)
        span->held_in = parking->pauses;
}

/* The kernel writes to a thread's stacks and control block whenever it wakes or ends the thread. A
 * stopped thread's registers count as well: it may be in the middle of a free (parked.late). */
static void hold_for_thread(struct gl_parking *parking, const struct gl_thread *thread,
                            bool registers)
{
    const uintptr_t homes[] = {thread->sp, thread->control_block, thread->stack.start,
                               (uintptr_t)thread->program_altstack.ss_sp};
    for (size_t i = 0; i < GL_COUNT(homes); i++)
        hold(parking, homes[i], NULL, 0);
    for (size_t i = 0; registers && i < gl_min(thread->register_count, GL_REGISTER_WORDS); i++)
        hold(parking, thread->registers[i], NULL, 0);
}

static void hold_for_threads(struct gl_parking *parking, bool registers)
{
    parking->pauses = parking->pauses % UINT16_MAX + 1;
    GL_FOR_THREADS(thread)
    {
        if (thread->tid > 0)
            hold_for_thread(parking, thread, registers);
    }
}

static bool hold_buffer(const void *parking, uintptr_t address)
{
    hold((void *)parking, address, NULL, 0);
    return false;
}

/* A call that has ended meanwhile, so that its record is torn, has no transfer under way. */
void gl_writers_recollect(struct gl_parking *parking)
{
    hold_for_threads(parking, true);
    GL_FOR_THREADS(thread)
    {
        uint32_t state = thread->tid > 0 ? thread->state : GL_RUNNING;
        struct gl_request call = state == GL_WAITING
                                     ? thread->wait.request
                                     : thread->trampolines[thread->current_trampoline].call.request;
        if (state != GL_RUNNING)
            gl_call_reaches(&call, hold_buffer, parking);
    }
}

void gl_writers_hold_pages(void *parking, struct gl_range pages)
{
    for (uintptr_t at = pages.start; at < pages.end; at = gl_align_up(at + 1, GL_CHUNK))
        hold(parking, at, NULL, 0);
}

void gl_writers_hold_written(struct gl_parking *parking, struct gl_range pages)
{
    if (gl_pages_each_written(pages, false, gl_writers_hold_pages, parking) < 0)
        gl_writers_hold_pages(parking, pages);
}

static const char *hold_buffers(struct gl_parking *parking, bool in_use)
{
    const char *fault = objection();
    if (fault)
        return fault;
    if (gl_held_is_recording())
        return gl_writers_would_not_stop;
    GL_FOR_THREADS(thread)
    {
        /* It is past answering signals, and has yet to mark the robust mutexes that it holds. */
        if (thread->tid > 0 && thread->tid != gl_threads_pid() && thread->silent && thread->exiting)
            return gl_writers_would_not_stop;
    }
    hold_for_threads(parking, !in_use);
    return gl_asynchronous_io ? gl_held_visit_buffers(hold, parking) : NULL;
}

const char *gl_writers_stop(struct gl_parking *parking, bool in_use)
{
    uint64_t start_ns = gl_now_ns();
    if (!parking->pauser.stop(parking->pauser.context))
        return gl_writers_would_not_stop;
    const char *fault = hold_buffers(parking, in_use);
    if (fault)
        gl_writers_release(parking);
    /* Stopping would cost the same again, so at least as much time goes to the work. */
    uint64_t now_ns = gl_now_ns();
    parking->deadline_ns = now_ns + gl_max(parking->options->pause_ns / 4 * 3, now_ns - start_ns);
    return fault;
}
