/* probe.h - whether a barrier works here, found out by trying it. */
#ifndef GL_PROBE_H
#define GL_PROBE_H

#include "scan/options/options.h"

/* Returns NULL, or a static string that says what is missing. It opens descriptors, and the files
 * of proc.h stay open. */
const char *gl_barrier_probe(enum gl_barrier_kind kind);

/* For snapshot, as far as can be told without making a clone. */
bool gl_barrier_probe_permits_clone(void);

/* A further condition for mprotect, whose answer the program may change. */
const char *gl_barrier_probe_data_limit(void);

#endif
