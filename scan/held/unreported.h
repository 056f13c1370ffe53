/* unreported.h - words that a survey finds in the kernel, and the files that are fed past the
 * wrappers.
 *
 * A word can enter and leave a file between two surveys. So a file in which one was found that no
 * wrapper reported becomes a suspect, and is read in every final pause for as long as it is open.
 * So does one of the process's own that stdio writes to.
 *
 * Locking  These take the ledger's lock. Surveys never overlap. */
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

/* Before a refresh: the wrappers have had a cycle to report what the last surveys found. */
void gl_unreported_watch_candidates(void);

/* From a wrapper: stdio will write to `fd`, with calls that no wrapper sees. */
void gl_unreported_stream_opened(int fd);
bool gl_unreported_has_new_stream(void);

/* Before a census, and after it with the program's descriptors. */
void gl_unreported_before_listing(void);
void gl_unreported_watch_streams(const struct gl_open_files *files);

/* In a child. The second is for one whose tables may be half changed. */
void gl_unreported_after_fork(void);
void gl_unreported_forget(void);

/* After a survey. Forgets the watched that a complete census lacks. */
void gl_unreported_review(const struct gl_open_files *files);

bool gl_unreported_is_watched(const struct gl_open_file *file);

/* Adds the files that a final pause must read to an empty census. Returns whether there are any. */
bool gl_unreported_list_watched(struct gl_open_files *files);

#endif
