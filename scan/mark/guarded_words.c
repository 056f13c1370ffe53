#include "scan/mark/guarded_words.h"

#include "scan/os/guard.h"
#include "scan/os/pages.h"

struct reading {
    struct gl_range part;
    uint64_t copy[1 + GL_PAGE / 8]; /* the word before the part, for a pointer across the border */
    gl_word_visitor *visit;
    void *context;
};

GL_READS_ANY_MEMORY static void copy_part(void *argument)
{
    struct reading *reading = argument;
    for (size_t i = 0; i < (reading->part.end - reading->part.start) / 8; i++)
        reading->copy[1 + i] = gl_load_word(reading->part.start + 8 * i);
}

static void visit_copied(void *context, uintptr_t at, uintptr_t address)
{
    struct reading *reading = context;
    reading->visit(reading->context, reading->part.start + at - (uintptr_t)&reading->copy[1],
                   address);
}

bool gl_words_carefully(unsigned guard_slot, struct gl_range range, gl_word_visitor *visit,
                        void *context)
{
    struct reading reading = {.visit = visit, .context = context};
    bool complete = true;
    for (uintptr_t at = range.start; at < range.end; at = reading.part.end) {
        reading.part = (struct gl_range){at, gl_min(gl_align_up(at + 1, GL_PAGE), range.end)};
        size_t words = (reading.part.end - at) / 8;
        enum gl_page_read outcome = gl_guarded(guard_slot, copy_part, &reading)
                                        ? GL_PAGE_READ
                                        : gl_page_read_forcibly(reading.part, &reading.copy[1]);
        complete &= outcome != GL_PAGE_UNREADABLE;
        if (outcome == GL_PAGE_READ)
            gl_words_each(
                (struct gl_range){(uintptr_t)reading.copy, (uintptr_t)&reading.copy[1 + words]},
                visit_copied, &reading);
        reading.copy[0] = outcome == GL_PAGE_READ ? reading.copy[words] : 0;
    }
    return complete;
}
