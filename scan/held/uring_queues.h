/* uring_queues.h - reading the queues of one io_uring instance into the ledger, under its lock. */
#ifndef GL_URING_QUEUES_H
#define GL_URING_QUEUES_H

#include "scan/held/ledger.h"

#include "scan/os/uring_abi.h"

/* Addresses of the parts of a ring, or 0. */
struct gl_ring_view {
    uintptr_t submissions, entries, completions;
};

struct gl_ring {
    struct gl_key key; /* the inode */
    struct io_uring_params parameters;
    const char *objection; /* why its requests are unknown, or NULL */
    struct gl_ring_view view;
    uint32_t recorded, harvested; /* the tails up to which the queues were read */
    uint32_t next_search;         /* when to look again for a missing part of the view */
    uint64_t created;             /* the ledger's clock */
    int fd;
    unsigned absences; /* surveys in a row that found neither a descriptor nor a mapping */
    bool has_descriptor;
};

/* Returns NULL if a ring with these parameters can be followed, or else why not. */
const char *gl_ring_objection(const struct io_uring_params *parameters);

/* The bytes that each part of a view must have. */
struct gl_ring_view gl_ring_sizes(const struct gl_ring *ring);

static inline gl_source gl_ring_source(const struct gl_ring *ring, enum gl_held_kind kind)
{
    return gl_source_of(kind, ring->key.first);
}

/* Whether the kernel has taken entries that were never recorded. */
bool gl_ring_was_bypassed(const struct gl_ring *ring, uintptr_t submissions);

/* Records the entries published since the last time. Returns false if some are gone. */
bool gl_ring_record(struct gl_ledger *ledger, struct gl_ring *ring);

/* Ends the requests that have completed since the last time. */
void gl_ring_harvest(struct gl_ledger *ledger, struct gl_ring *ring, uintptr_t completions);

/* Holds exactly those completions that the program has yet to consume. */
void gl_ring_renew_results(struct gl_ledger *ledger, struct gl_ring *ring, uintptr_t completions);

void gl_ring_register(struct gl_ledger *ledger, struct gl_ring *ring, unsigned opcode,
                      uintptr_t argument, unsigned count);

void gl_ring_close(struct gl_ledger *ledger, const struct gl_ring *ring);

#endif
