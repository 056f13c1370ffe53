/* signal_functions.h - a signal's action and the alternate stack, as the program should see them.
 *
 * The kernel gets our handler, and the program reads back its own.
 *
 * Signals  Both are async-signal-safe.
 * Fork     A child of vfork changes the kernel's state only, and not our record of it. */
#ifndef GL_SIGNAL_FUNCTIONS_H
#define GL_SIGNAL_FUNCTIONS_H

#include "scan/threads/sigactions.h"

/* rt_sigaction and sigaltstack. Return 0 or -errno. */
long gl_change_action(int number, const struct gl_action *action, struct gl_action *previous);
long gl_change_altstack(const stack_t *stack, stack_t *previous);

#endif
