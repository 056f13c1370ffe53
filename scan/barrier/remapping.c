#include "scan/barrier/remapping.h"

#include "scan/heap/span.h"

#include <sys/mman.h>

enum { ADVISE_GUARD = 102 }; /* of Linux 6.13 */

bool gl_advice_changes_inheritance(int advice)
{
    return advice == MADV_DONTFORK || advice == MADV_WIPEONFORK;
}

/* For advice that would harm the next block in the same place. */
static uint8_t span_flags_of(int advice)
{
    if (gl_advice_changes_inheritance(advice) || advice == ADVISE_GUARD)
        return GL_SPAN_PROTECTED | GL_SPAN_REMAPPED;
    return advice == MADV_DONTDUMP ? GL_SPAN_REMAPPED : 0;
}

struct gl_remapping gl_remapping_of(const struct gl_request *request)
{
    const uintptr_t *args = request->args;
    struct gl_remapping change = {{gl_range_at(args[0], args[1])},
                                  GL_SPAN_PROTECTED | GL_SPAN_REMAPPED};
    switch (gl_syscall_row(request->number)->remap) {
    case GL_PROTECTS:
        change.span_flags = GL_SPAN_PROTECTED;
        return change;
    case GL_MAPS:
        if (!(args[3] & MAP_FIXED))
            change.ranges[0] = (struct gl_range){0};
        return change;
    case GL_MOVES_MAPPING:
        if (args[3] & MREMAP_FIXED)
            change.ranges[1] = gl_range_at(args[4], args[2]);
        return change;
    case GL_ADVISES:
        change.span_flags = span_flags_of((int)args[2]);
        return change;
    case GL_LOCKS:
        change.span_flags = GL_SPAN_REMAPPED;
        return change;
    case GL_UNMAPS:
    case GL_PROTECTS_WITH_KEY:
        return change;
    default:
        return (struct gl_remapping){0};
    }
}
