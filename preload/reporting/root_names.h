/* root_names.h - whose thread-local storage an address lies in, for naming a root. */
#ifndef GL_ROOT_NAMES_H
#define GL_ROOT_NAMES_H

#include <stdint.h>

/* From the constructor. */
void gl_tls_measure(void);

/* In a clone: the id of the thread whose static TLS or control block has `address`, or 0. */
int gl_tls_owner(uintptr_t address);

#endif
