/* aio.h - requests of the kernel's native asynchronous I/O.
 *
 * Completions are read from the context's ring, so it does not matter how the program reaps them.
 *
 * Locking  The caller holds the ledger's lock, which also guards the list of contexts. */
#ifndef GL_HELD_AIO_H
#define GL_HELD_AIO_H

#include "scan/held/ledger.h"

void gl_aio_created(struct gl_ledger *ledger, uintptr_t context);
bool gl_aio_is_known(uintptr_t context);

/* Before io_submit, since another thread may see a completion before it returns. Returns how many
 * of the requests could be read. */
size_t gl_aio_submit(struct gl_ledger *ledger, uintptr_t context, uintptr_t requests, size_t count);

/* After it, for those that the kernel did not take. */
void gl_aio_withdraw(struct gl_ledger *ledger, uintptr_t context, uintptr_t requests, size_t count);

/* Before io_destroy, which unmaps the ring, and after it, when all requests have ended. */
void gl_aio_closing(uintptr_t context);
void gl_aio_closed(struct gl_ledger *ledger, uintptr_t context);

void gl_aio_refresh(struct gl_ledger *ledger);

/* In a forked child, which inherits no request. */
void gl_aio_forget(struct gl_ledger *ledger);

#endif
