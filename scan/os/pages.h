/* pages.h - which pages of a range hold anything, and reading those that fault. */
#ifndef GL_PAGES_H
#define GL_PAGES_H

#include "scan/os/sys.h"

enum gl_pages {
    GL_PAGES_ANONYMOUS, /* of private anonymous memory: those that were touched */
    GL_PAGES_COPIED,    /* of a private file mapping: those that were written */
    GL_PAGES_MAPPED,    /* those in this process's page tables */
    GL_PAGES_CACHED,    /* of a shared mapping: those in memory, whoever touched them */
};

/* Visits the runs of such pages, clipped to `range`. Where the kernel will not tell, it visits
 * more, never less. */
void gl_pages_each(struct gl_range range, enum gl_pages which, gl_range_visitor *visit,
                   void *context);

/* Whether that would visit any. */
bool gl_pages_any(struct gl_range range, enum gl_pages which);

/* Like gl_pages_each for GL_PAGES_MAPPED, but where the kernel will not tell, it visits none. */
void gl_pages_each_known_present(struct gl_range pages, gl_range_visitor *visit, void *context);

/* Asks by a futex call, which every seccomp filter allows. Async-signal-safe. */
bool gl_page_is_writable(uintptr_t address);

/* Whether some of the pages are locked, or the kernel will not tell. */
bool gl_pages_are_locked(struct gl_range pages);

/* Whether some of the pages are in no mapping. */
bool gl_pages_are_unmapped(struct gl_range pages);

/* Visits the touched pages that lack userfaultfd's write protection, and with `protect` gives it to
 * them first. Returns 0 or -errno: -EPERM if some mapping in `pages` is not registered. */
long gl_pages_each_written(struct gl_range pages, bool protect, gl_range_visitor *visit,
                           void *context);

/* The same, and twice as fast where nearly every page has the protection. Before
 * Linux 6.10 it may miss a written page that is being swapped or migrated. */
long gl_pages_each_written_quickly(struct gl_range pages, bool protect, gl_range_visitor *visit,
                                   void *context);

/* Where a readable mapping of a file starts to lie beyond the file's end, or else range.end. */
uintptr_t gl_pages_end_of_file(struct gl_range range);

bool gl_system_has_swap(void);

/* Whether GL_PAGES_CACHED would visit every page, and the system has less shared memory than this.
 */
bool gl_reading_would_allocate(size_t shared_bytes);

enum gl_page_read { GL_PAGE_READ, GL_PAGE_EMPTY, GL_PAGE_UNREADABLE };

/* Copies `part` of one page whatever its protection, through /proc/self/mem. Unlike a safe read
 * (safe_read.h), this also sees what the program itself could not. */
enum gl_page_read gl_page_read_forcibly(struct gl_range part, void *copy);

/* A program thread has none of the files of proc.h. While it has set a referral, gl_pages_each and
 * gl_page_read_forcibly hand their range to that, and find nothing. NULL ends it. */
struct gl_pages_referral {
    gl_range_visitor *unlisted, *unread;
    void *context;
};

void gl_pages_refer(const struct gl_pages_referral *referral);

#endif
