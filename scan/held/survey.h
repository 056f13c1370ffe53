/* survey.h - one round of questions to the kernel about what it holds.
 *
 * The first half runs with the program's descriptors and opens none; the second reads /proc with
 * private ones.
 *
 * Locking  Neither half holds the ledger's lock while it waits for the kernel.
 *
 * Invariants
 *   survey.alone  Surveys never overlap, so they may keep static state without a lock. */
#ifndef GL_HELD_SURVEY_H
#define GL_HELD_SURVEY_H

#include "scan/held/open_files.h"
#include "scan/held/updates.h"
#include "scan/os/own.h"
#include "scan/os/proc.h"

#define GL_BACKLOG_UNKNOWN UINT64_MAX

struct gl_question {
    gl_source source;
    struct gl_moment asked;
    int label;
    uint64_t backlog;
    bool needs_proc;
};

struct gl_survey {
    bool releases; /* as a refresh does; otherwise it only looks for what no wrapper saw */
    bool thorough; /* lists every descriptor; otherwise it has only the `files` that it is given */
    bool reads_messages; /* in pipes and sockets */
    bool avoids_pipes;   /* since a blocked splice holds up all but polling */
    bool has_records, has_eventfd_records;
    uint64_t began;             /* the ledger's clock */
    struct gl_vector questions; /* of gl_question */
    struct gl_open_files files;
    struct gl_proc_path
        program_thread; /* the directory of one that has the program's descriptors */
    bool lists_timers;
    struct gl_vector own_pipes; /* of gl_open_file: not empty, and both ends are here */
    struct gl_listed listed;
    size_t cost; /* in system calls, or their like */

    gl_held_doomed *doomed; /* may be NULL */
    void *doomed_context;
    bool found_doomed;
    bool missed_watched; /* a watched pipe could not be read */
};

/* backlog.c: the first half, and the second. */
void gl_survey_ask(struct gl_survey *survey);
void gl_survey_ask_proc(struct gl_survey *survey);

/* proc_listings.c: likewise. The first returns whether there is anything to read. */
bool gl_survey_plan_listings(struct gl_survey *survey);
void gl_survey_read_listings(struct gl_survey *survey);

/* queued_messages.c: likewise. The first returns whether there are pipes to read. */
bool gl_survey_read_sockets(struct gl_survey *survey);
void gl_survey_read_pipes(struct gl_survey *survey);

/* Whether MSG_PEEK shows that a socket has no pointer to be read, nor the rest of one. */
bool gl_socket_holds_no_pointer(int fd);

/* Names one of the program's descriptors in the "fd" or "fdinfo" directory. */
enum { GL_SURVEY_PATH = 80 };
void gl_survey_path(const struct gl_survey *survey, const char *directory, int fd,
                    char path[static GL_SURVEY_PATH]);

/* Around a call that starts a GL_HELD_LIBC_REQUEST. Meanwhile none is released. */
void gl_libc_submission_begin(void);
void gl_libc_submission_end(void);
void gl_libc_submissions_forget(void); /* in a forked child */

/* A wrapper saw a timer created. Async-signal-safe. */
void gl_timers_saw(int id);
void gl_timers_forget(void);

/* Whether the last refresh could not read the epoll registrations. */
bool gl_epoll_is_unlistable(void);

#endif
