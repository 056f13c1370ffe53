/* saver.h - saves reports in the `save` directory without being asked: on a timer, as the process
 * grows, and when an allocation fails.
 *
 * Ownership  A service thread watches the clock and the resident size. Reports are made and written
 *            on the collector's thread, one at a time.
 * Fork       The child has no thread until its collector starts, and saves files of its own. */
#ifndef GL_SAVER_H
#define GL_SAVER_H

/* From the constructor. */
void gl_saver_init(void);

/* Both on the collector's thread, with the contract of gl_control_open and gl_control_close. */
void gl_saver_begin(void);
void gl_saver_end(void);

void gl_saver_after_fork(void);

#endif
