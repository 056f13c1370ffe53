/* remapping.h - the system calls that change mappings, and what they leave behind in a block. */
#ifndef GL_REMAPPING_H
#define GL_REMAPPING_H

#include "scan/syscalls/syscall_table.h"

struct gl_remapping {
    struct gl_range ranges[2]; /* may be empty, as for a new mapping that replaces nothing */
    uint8_t span_flags;        /* for the spans in them; 0 if the call changes no mapping */
};

struct gl_remapping gl_remapping_of(const struct gl_request *request);

GL_INLINE bool gl_call_protects(long number)
{
    enum gl_remap remap = gl_syscall_row(number)->remap;
    return remap == GL_PROTECTS || remap == GL_PROTECTS_WITH_KEY;
}

bool gl_advice_changes_inheritance(int advice);

#endif
