#include "scan/os/program_flags.h"

_Atomic uint32_t gl_protection_changes;
_Atomic bool gl_inheritance_changed;
_Atomic bool gl_asynchronous_io, gl_serves_heap_faults;
const char *_Atomic gl_unseen_writer;
_Atomic bool gl_all_locked, gl_dumps_forbidden, gl_credentials_changed;
