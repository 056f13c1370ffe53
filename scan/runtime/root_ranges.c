#include "scan/runtime/root_ranges.h"

#include "scan/os/pages.h"
#include "scan/roots/roots.h"
#include "scan/runtime/scheduler.h"
#include "scan/threads/threads.h"

#define LARGEST_SIGNAL_FRAME (16 * GL_KIB)

struct relay {
    gl_range_visitor *visit;
    void *context;
};

static void relay_range(void *context, const struct gl_root *root, struct gl_range range)
{
    const struct relay *relay = context;
    (void)root;
    relay->visit(relay->context, range);
}

static void ignore_word(void *context, const struct gl_root *root, uintptr_t address)
{
    (void)context, (void)root, (void)address;
}

/* A record keeps only the registers that point into the heap. All are in the frame of the signal
 * that suspended the thread, or else on its stack. */
static void visit_thread(const struct gl_thread *thread, gl_range_visitor *visit, void *context)
{
    uintptr_t sp = gl_load_relaxed(&thread->sp);
    visit(context, gl_range_at((uintptr_t)thread, sizeof *thread));
    if (thread->has_altstack)
        gl_pages_each(gl_thread_altstack(thread), GL_PAGES_ANONYMOUS, visit, context);
    else if (sp)
        visit(context, (struct gl_range){sp - LARGEST_SIGNAL_FRAME, sp});
}

void gl_each_root_range(gl_range_visitor *visit, void *context)
{
    struct gl_root_pass pass = {.range = relay_range,
                                .word = ignore_word,
                                .context = &(struct relay){visit, context},
                                .share = GL_ROOTS_INHERITED,
                                .stopped = true};
    gl_roots_visit(&gl_scheduler_cycle()->roots, &pass);
    GL_FOR_THREADS(thread)
    {
        if (thread->tid)
            visit_thread(thread, visit, context);
    }
}
