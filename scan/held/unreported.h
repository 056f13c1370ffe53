/* unreported.h - words that reached the kernel without passing a wrapper, as stdio's do.
 *
 * Such a word can enter and leave a file between two surveys. So a file in which one was found is
 * *watched*: it is read in every final pause for as long as it is open. So is a pipe or socket pair
 * of the process's own that stdio writes to. A wrapper may be just about to report a word, so at
 * first its file is only a *candidate*.
 *
 * Locking  These take the ledger's lock, and rely on survey.alone. */
#ifndef GL_UNREPORTED_H
#define GL_UNREPORTED_H

#include "scan/held/survey.h"

/* Any data has words that only look like pointers: those that `filter` rejects are left out. It
 * runs on service threads too. */
void gl_held_set_filter(bool (*filter)(uintptr_t word));
bool gl_held_is_worth_holding(uintptr_t word);

/* Holds a word that the kernel listed. `file` is NULL for a timer. */
void gl_unreported_adopt(struct gl_survey *survey, const struct gl_open_file *file,
                         const struct gl_message *message, uint64_t word);

/* Before a refresh: watches the candidates that no wrapper has explained since the last cycle. */
void gl_unreported_watch_candidates(void);

/* From a wrapper: stdio will write to `fd`, with calls that no wrapper sees. */
void gl_unreported_stream_opened(int fd);
bool gl_unreported_has_new_stream(void);

/* Before the open files are listed; and afterwards, with the program's descriptors. */
void gl_unreported_before_listing(void);
void gl_unreported_watch_streams(const struct gl_open_files *files);

/* In a child. The second is for one whose tables may be half changed. */
void gl_unreported_after_fork(void);
void gl_unreported_forget(void);

/* After a survey. Stops watching the files that a complete list lacks. */
void gl_unreported_review(const struct gl_open_files *files);

bool gl_unreported_is_watched(const struct gl_open_file *file);

/* Adds the files that a final pause must read to an empty list. Returns whether there are any. */
bool gl_unreported_list_watched(struct gl_open_files *files);

#endif
