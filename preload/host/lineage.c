#include "preload/host/lineage.h"

#include "scan/os/hash.h"
#include "scan/os/sys.h"

struct gl_lineage gl_lineage;

void gl_lineage_start(void)
{
    gl_lineage.start_ns = gl_now_ns();
    gl_lineage.id = gl_hash_pair(gl_lineage.start_ns, (uint64_t)gl_sys(SYS_getpid)) ?: 1;
}

void gl_lineage_after_fork(void)
{
    gl_lineage.forked_from = gl_lineage.id;
    gl_lineage.origin = gl_lineage.origin ?: gl_lineage.id;
    gl_lineage.forks++;
    gl_lineage_start();
}
