/* maps.h - the process's mappings, as /proc lists them.
 *
 * For the thread that runs the cycle, which has the files of proc.h open. */
#ifndef GL_MAPS_H
#define GL_MAPS_H

#include "scan/os/own.h"

enum gl_backing {
    GL_BACKING_ANONYMOUS,
    GL_BACKING_MAIN_STACK,
    GL_BACKING_FILE,
    GL_BACKING_MEMORY_FILE, /* shared memory, which has no disk behind it */
    GL_BACKING_RING,        /* of io_uring */
    GL_BACKING_DEVICE,      /* and whatever else must not be read */
};

struct gl_mapping {
    struct gl_range range;
    uint64_t inode;
    enum gl_backing backing;
    bool readable, writable, executable, shared;
    /* Known only from the `detailed` list, smaps. */
    bool lost_in_fork;
    bool special; /* locked, sealed, keyed, kept from dumps or children, or served by a handler */
    bool tracked; /* by userfaultfd's write protection */
};

/* Replaces the contents of `mappings`, in address order. Returns NULL, or a static string that says
 * why the list is not to be trusted. While the program runs, it may be out of date in parts. */
const char *gl_maps_read(struct gl_vector *mappings, bool detailed);

/* The detailed list, which is slow to read, as far as the first mapping from `end` on. */
const char *gl_maps_read_details_below(struct gl_vector *mappings, uintptr_t end);

/* A list from any file in the format of maps or smaps. */
const char *gl_maps_read_from(int fd, struct gl_vector *mappings);

/* The first mapping that ends after `address`, or NULL. */
const struct gl_mapping *gl_maps_from(const struct gl_vector *mappings, uintptr_t address);

#endif
