#include "preload/held/reader.h"

#include "preload/host/host.h"
#include "preload/process/program_threads.h"
#include "scan/held/peek.h"
#include "scan/os/proc.h"
#include "scan/runtime/requests.h"
#include "scan/threads/sigactions.h"

#include <errno.h>

/* Whether it is in the caller's frames, or in a block that the program has left as it was. */
static bool is_plain(uintptr_t address)
{
    gl_chunk_entry entry = gl_chunks_entry(&gl_heap.chunks, address);
    if (entry)
        return !(gl_peek(&gl_entry_span(entry)->flags) & GL_SPAN_PROTECTED);
    uintptr_t frame = (uintptr_t)__builtin_frame_address(0);
    return address >= frame && address < gl_end_of_stack(frame);
}

/* Until gleaner has its handler in place there is one thread, so a page stays as it was probed. */
static void decide(struct gl_reader *reader)
{
    if (!gl_actions_taken_over())
        reader->way = GL_READER_PROBES;
    else if (gl_signal_mask(SIG_BLOCK, 0) & GL_FAULT_SIGNALS)
        reader->way = GL_READER_ASKS;
    else
        reader->way = GL_READER_CATCHES;
}

static bool copy_within_page(struct gl_reader *reader, void *to, uintptr_t from, size_t size)
{
    if (is_plain(from))
        return gl_cpu_copy(to, from, size);
    if (gl_collector_retired())
        return false;
    if (reader->way == GL_READER_UNDECIDED)
        decide(reader);
    if (reader->way == GL_READER_ASKS) {
        long error = gl_copy_in(to, from, size);
        if (error == 0 || error == -EFAULT)
            return error == 0;
        reader->way = GL_READER_PROBES; /* a filter forbids it */
    }
    uintptr_t page_end = gl_align_up(from + 1, GL_PAGE);
    if (reader->way == GL_READER_PROBES && reader->probed_until != page_end) {
        if (!gl_is_readable(from, 1))
            return false;
        reader->probed_until = page_end;
    }
    return gl_cpu_copy(to, from, size);
}

size_t gl_reader_copy(struct gl_reader *reader, void *to, uintptr_t from, size_t size)
{
    size_t done = 0;
    for (size_t part; done < size; done += part) {
        part = gl_min(size - done, GL_PAGE - (from + done) % GL_PAGE);
        /* The probe takes a null address for no mask at all, and so for readable. */
        if (from + done < GL_PAGE ||
            !copy_within_page(reader, (char *)to + done, from + done, part))
            break;
    }
    return done;
}
