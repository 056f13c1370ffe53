/* root_names.h - what a heap report calls a root: a thread, a module's data, a mapping or the
 * kernel.
 *
 * Locking  None: all but the first function run in a clone. */
#ifndef GL_ROOT_NAMES_H
#define GL_ROOT_NAMES_H

#include "scan/report/writer.h"
#include "scan/roots/root_label.h"

/* From the constructor. */
void gl_root_names_start(void);

/* A gl_root_source for a struct gl_inspection. It counts a module's .bss as data. */
void gl_visit_named_roots(void *inspection, gl_root_visitor *visit, void *context);

/* Writes the step that names the word `at` of `root`. */
void gl_write_root(struct gl_writer *writer, const struct gl_root *root, uintptr_t at);

#endif
