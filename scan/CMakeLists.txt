# The collector, which interposes nothing. Each folder is a module (packaging/modules.cmake), and may
# use only those above it.

# System calls, locks, the collector's own memory and threads, and /proc.
gleaner_module(scan/os)
# The table of options, and their parser.
gleaner_module(scan/options  USES scan/os)
# The table of system calls: buffers, masks, timeouts, restarts and kernel-held pointers.
gleaner_module(scan/syscalls USES scan/os)
# The list of statistics, and the records of cycles and pauses.
gleaner_module(scan/stats    USES scan/options)
# Chunks, spans, size classes and per-thread caches.
gleaner_module(scan/heap     USES scan/os)
# What counts as a pointer, the scan loop, and parallel marking.
gleaner_module(scan/mark     USES scan/heap scan/options)
# Stopping the program's threads, their signals, and resuming their system calls.
gleaner_module(scan/threads  USES scan/mark scan/syscalls)
# Which pages the program has written.
gleaner_module(scan/barrier  USES scan/threads scan/stats)
# Pointers that only the kernel holds.
gleaner_module(scan/held     USES scan/threads)
# Mappings, stacks and registers as roots.
gleaner_module(scan/roots    USES scan/barrier scan/held)
# Moving condemned blocks to the store, and back.
gleaner_module(scan/park     USES scan/roots)
# When a cycle is due, and allocation stalls.
gleaner_module(scan/pacer    USES scan/heap scan/stats)
# One collection. Start reading at cycle.c.
gleaner_module(scan/cycle    USES scan/park scan/pacer)
# Leak analysis, and the raw report.
gleaner_module(scan/report   USES scan/roots)
# The collector's thread: its life, its schedule, requests to it, and assists.
gleaner_module(scan/runtime  USES scan/cycle)
