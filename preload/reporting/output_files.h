/* output_files.h - writes the `stats`, `events` and `dump` files, if the options name them.
 *
 * Ownership  None of the program's descriptors is used. A failure is logged.
 * Signals    gl_write_stats may run in a handler. gl_write_dump waits for the collector. */
#ifndef GL_OUTPUT_FILES_H
#define GL_OUTPUT_FILES_H

#include <stdbool.h>

/* The `stats` and `events` files, with the figures as they stand. */
void gl_write_stats(void);

/* From the constructor, and from the collector's thread. They keep the started process's figures on
 * disk, since it may end unseen; and all those of an audit, whose false verdict may end in a crash.
 */
void gl_output_files_start(void);
void gl_after_cycle(void);

/* Only a process's first call counts, which the program may make before its exit. `signal` is the
 * one that is ending the process, or 0. */
void gl_write_dump(bool at_exit, int signal);

/* Makes the next call count too. */
void gl_dump_again(void);

#endif
