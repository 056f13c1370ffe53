/* cards.h - the card table: which pages the mprotect barrier has write-protected, anywhere in the
 * address space. A card changes together with its page's protection.
 *
 * Locking  The barrier's lock, for changes. A reader without it may see an armed page open at any
 *          moment, but only the collector arms. All but arming is async-signal-safe. */
#ifndef GL_CARDS_H
#define GL_CARDS_H

#include "scan/os/sys.h"

bool gl_cards_is_armed(uintptr_t address);

/* The first run of armed, or of open, pages in `pages`; empty if there is none. */
struct gl_range gl_cards_first_run(struct gl_range pages, bool armed);

/* Makes cards for the pages. Without the lock, which a forking thread needs while it holds that of
 * the own memory. */
bool gl_cards_cover(struct gl_range pages);

/* Protects open pages that have cards, if the kernel and the budget of mappings allow. */
void gl_cards_arm(struct gl_range pages);

/* Makes the armed pages in `range` writable again; more of them if mappings are running short. */
void gl_cards_open(struct gl_range range);

bool gl_cards_any_armed(void);

#endif
