/* saved_files.h - the files of the `save` directory, and which of them are kept.
 *
 * A file is named gleaner-TIME-PID-ID.raw, with Unix time in milliseconds. No other is touched.
 *
 * Locking  None. Several processes may share a directory: at worst, two remove the same file. */
#ifndef GL_SAVED_FILES_H
#define GL_SAVED_FILES_H

#include "preload/reporting/replies.h"

/* From the collector's thread. Returns NULL, or why the reply was not saved. */
const char *gl_saved_files_add(const char *directory, struct gl_reply reply);

#endif
