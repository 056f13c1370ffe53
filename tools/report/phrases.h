/* phrases.h - the phrases that several formats share. The caller frees each string. */
#ifndef TOOLS_REPORT_PHRASES_H
#define TOOLS_REPORT_PHRASES_H

#include "tools/report/report.h"

/* By value, so that several can be arguments of one printf. */
struct phrase {
    char text[112];
};

struct phrase grouped(uint64_t number);                           /* 1,234,567 */
struct phrase counted(uint64_t number, const char *singular);     /* 1 block, 2 blocks */
struct phrase amount_phrase(struct gl_amount amount);             /* 48 bytes in 2 blocks */
struct phrase change_phrase(const struct figures *figures);       /* +24 bytes, +1 block */
struct phrase stackless_phrase(const struct report_entry *entry); /* no stack, 64-byte slots */

/* The function, or else module+offset. */
char *frame_name(const struct frame *frame);

/* Likewise, with long template arguments left out. */
char *frame_short_name(const struct frame *frame);

/* That, and then "(file.c:12)" if it is known. */
char *frame_label(const struct frame *frame);

/* The label of the frame to blame, or else the stackless phrase. */
char *entry_label(const struct report_entry *entry);

/* Direct leak of 48 bytes in 2 blocks */
struct phrase leak_phrase(enum gl_leak_kind kind, struct gl_amount amount);

/* Why the entries of `in_use` are set apart, and what one of them amounts to. */
extern const char in_use_reason[];
char *in_use_title(const struct report_entry *entry);

/* "3 mappings that nothing points to: 12,288 bytes, 4,096 resident" */
char *resource_title(const struct report *report, const struct report_entry *entry);

/* "in 3 processes: 812 (50%), 813 (25%), 814 (25%)", or NULL unless there are several to choose
 * from.
 */
char *shares_phrase(const struct report *report, const struct report_entry *entry);

/* "process 812 (cc1): it was ended by signal 11" */
char *unchecked_phrase(const struct process_row *row);

/* The program, its pid and the totals, in one line. */
char *report_headline(const struct report *report);

/* Sentences that qualify the totals, ending with the report's warnings; then NULL. */
char **report_notes(const struct report *report);
void notes_free(char **notes);

#endif
