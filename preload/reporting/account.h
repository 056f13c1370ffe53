/* account.h - what the resident memory of the process consists of. */
#ifndef GL_ACCOUNT_H
#define GL_ACCOUNT_H

#include "scan/report/format.h"

#include <stdbool.h>

/* From the collector's thread: a clone does not have its parent's pages of files. All of the heap
 * counts as free. Fails without /proc. */
bool gl_account_read(struct gl_raw_account *account);

/* In a clone whose marks are as the marking left them: moves the blocks out of what is free. */
void gl_account_add_blocks(struct gl_raw_account *account);

#endif
