#include "scan/barrier/cards.h"

#include "scan/os/own.h"

#include <string.h>
#include <sys/mman.h>

enum { LEAF_SHIFT = 30, ADDRESS_BITS = 47, OPEN = 0, ARMED = 1 };
#define LEAF_BYTES ((size_t)1 << LEAF_SHIFT)
#define ADDRESS_END ((uintptr_t)1 << ADDRESS_BITS)

/* Each border between armed and open costs a mapping, of 65,530 that the program needs too. */
enum { BORDERS_TO_ARM = 8192, BORDERS_TO_SPLIT = 16384, MOST_LEAVES = 4096 };

static struct {
    uint8_t *_Atomic *_Atomic leaves; /* a byte for each page of a GiB */
    _Atomic long borders;
    _Atomic size_t used_count;
    uint32_t used[MOST_LEAVES]; /* the leaves that exist; memory beyond them stays dirty */
} cards;

static uint8_t *card_of(uintptr_t address)
{
    uint8_t *leaf =
        cards.leaves && address < ADDRESS_END ? cards.leaves[address >> LEAF_SHIFT] : NULL;
    return leaf ? leaf + address % LEAF_BYTES / GL_PAGE : NULL;
}

bool gl_cards_is_armed(uintptr_t address)
{
    const volatile uint8_t *card = card_of(address);
    return card && *card == ARMED;
}

bool gl_cards_any_armed(void)
{
    return cards.borders != 0;
}

static uintptr_t next_leaf(uintptr_t address)
{
    uintptr_t next = ADDRESS_END;
    for (size_t i = 0; i < cards.used_count; i++)
        if ((uintptr_t)cards.used[i] << LEAF_SHIFT > address)
            next = gl_min(next, (uintptr_t)cards.used[i] << LEAF_SHIFT);
    return next;
}

static uintptr_t find(struct gl_range pages, uint8_t value)
{
    for (uintptr_t at = pages.start, end; at < pages.end; at = end) {
        const uint8_t *card = card_of(at);
        if (!card && value == OPEN)
            return at;
        if (at >= ADDRESS_END)
            break;
        end = gl_min(card ? gl_align_up(at + 1, LEAF_BYTES) : next_leaf(at), pages.end);
        const uint8_t *found = card ? memchr(card, value, (end - at) / GL_PAGE) : NULL;
        if (found)
            return at + (size_t)(found - card) * GL_PAGE;
    }
    return pages.end;
}

struct gl_range gl_cards_first_run(struct gl_range pages, bool armed)
{
    pages.start = find(pages, armed ? ARMED : OPEN);
    if (pages.start < pages.end)
        pages.end = find((struct gl_range){pages.start + GL_PAGE, pages.end}, armed ? OPEN : ARMED);
    return pages;
}

/* For a run whose cards all have the other value. */
static void flip(struct gl_range run, uint8_t value)
{
    for (uintptr_t at = run.start, end; at < run.end; at = end) {
        end = gl_min(gl_align_up(at + 1, LEAF_BYTES), run.end);
        uint8_t *card = card_of(at);
        if (card)
            memset(card, value, (end - at) / GL_PAGE);
    }
    long added =
        (gl_cards_is_armed(run.start - 1) ? -1 : 1) + (gl_cards_is_armed(run.end) ? -1 : 1);
    cards.borders += value == ARMED ? added : -added;
}

bool gl_cards_cover(struct gl_range pages)
{
    if (!cards.leaves)
        cards.leaves = gl_own_alloc((ADDRESS_END >> LEAF_SHIFT) * sizeof *cards.leaves);
    for (uintptr_t at = pages.start; at < pages.end; at = gl_align_up(at + 1, LEAF_BYTES)) {
        if (card_of(at))
            continue;
        bool fits = cards.leaves != NULL && at < ADDRESS_END && cards.used_count < MOST_LEAVES;
        uint8_t *leaf = fits ? gl_own_alloc(LEAF_BYTES / GL_PAGE) : NULL;
        if (!leaf)
            return false;
        cards.leaves[at >> LEAF_SHIFT] = leaf;
        cards.used[cards.used_count] = (uint32_t)(at >> LEAF_SHIFT);
        cards.used_count++;
    }
    return true;
}

static bool protect(struct gl_range pages, int protection)
{
    return gl_sys(SYS_mprotect, pages.start, pages.end - pages.start, protection) == 0;
}

void gl_cards_arm(struct gl_range pages)
{
    bool joins = gl_cards_is_armed(pages.start - 1) || gl_cards_is_armed(pages.end);
    if (pages.start >= pages.end || (cards.borders >= BORDERS_TO_ARM && !joins))
        return;
    if (protect(pages, PROT_READ))
        flip(pages, ARMED);
    else
        protect(pages, PROT_READ | PROT_WRITE); /* it may have got halfway */
}

/* Opening a whole run splits no mapping. */
static struct gl_range whole_run(struct gl_range run)
{
    while (gl_cards_is_armed(run.start - 1))
        run.start -= GL_PAGE;
    run.end = find((struct gl_range){run.end, ADDRESS_END}, OPEN);
    return run;
}

void gl_cards_open(struct gl_range range)
{
    struct gl_range rest = gl_range_pages(gl_range_clip(range, (struct gl_range){0, ADDRESS_END}));
    while (gl_cards_any_armed()) {
        struct gl_range run = gl_cards_first_run(rest, true);
        if (run.start >= run.end)
            return;
        if (cards.borders >= BORDERS_TO_SPLIT || !protect(run, PROT_READ | PROT_WRITE)) {
            run = whole_run(run);
            /* Only a passing shortage in the kernel is left as a reason to fail. */
            for (int tries = 0; !protect(run, PROT_READ | PROT_WRITE) && tries < 1000; tries++)
                gl_sleep_ns(100 * GL_US);
        }
        flip(run, OPEN);
        rest.start = run.end;
    }
}
