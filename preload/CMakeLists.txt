# What faces the program: all that is interposed, and the one heap and collector of a process. Each
# folder is a module (packaging/modules.cmake), and may use only those above it. Every entry point
# that needs start-up is therefore in preload/process or below it in this list.

# The heap, the options and the names of files.
gleaner_module(preload/host      USES scan/heap scan/options)
# The dynamic linker and glibc's versions: finding symbols, and changing what they bind to.
gleaner_module(preload/linker    USES preload/host scan/threads)
# Sampling allocations, and unwinding their stacks.
gleaner_module(preload/stacks    USES preload/linker scan/report scan/runtime)
# The stacks that made the program's mappings, threads and descriptors.
gleaner_module(preload/resources USES preload/stacks)
# libc's blocking functions, which stops leave alone.
gleaner_module(preload/waits     USES preload/resources)
# Getting reports out: the control socket, the files that options name, and the census.
gleaner_module(preload/reporting USES preload/resources)
# Start-up, threads, fork and exit. start.c wires everything together.
gleaner_module(preload/process   USES preload/reporting preload/waits)
# The malloc family, new and delete. Start reading at malloc.c.
gleaner_module(preload/malloc    USES preload/process)
# libc's functions that give the kernel a pointer to keep.
gleaner_module(preload/held      USES preload/process)
# libc's functions that change mappings, signals or the sandbox or open descriptors, and syscall().
gleaner_module(preload/libc      USES preload/held)
# gleaner.h, and LeakSanitizer's interface.
gleaner_module(preload/api       USES preload/process)
