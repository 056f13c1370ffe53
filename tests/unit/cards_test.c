/* The card table against a model, and against what the kernel really allows. */
#include "scan/barrier/cards.h"
#include "tests/unit/support/harness.h"

#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

enum { PAGES = 96 };
#define GIB (1024 * GL_MIB)
#define EVERYWHERE ((struct gl_range){0, UINTPTR_MAX})

static void cover_and_arm(struct gl_range pages)
{
    if (gl_cards_cover(pages))
        gl_cards_arm(pages);
}

static bool is_writable(uintptr_t page)
{
    return gl_sys(SYS_clock_gettime, CLOCK_MONOTONIC, page) == 0;
}

static struct gl_range pages_at(uintptr_t base, size_t first, size_t end)
{
    return (struct gl_range){base + first * GL_PAGE, base + end * GL_PAGE};
}

/* Pages on both sides of a border between two leaves of the table. */
static uintptr_t map_across_leaves(void)
{
    void *space = mmap(NULL, 2 * GIB, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    require(space != MAP_FAILED);
    uintptr_t base = gl_align_up((uintptr_t)space + GL_MIB, GIB) - PAGES / 2 * GL_PAGE;
    require(mprotect((void *)base, PAGES * GL_PAGE, PROT_READ | PROT_WRITE) == 0);
    return base;
}

static size_t find(const bool *armed, size_t from, size_t end, bool value)
{
    while (from < end && armed[from] != value)
        from++;
    return from;
}

START_TEST(cards_and_protection_change_together)
{
    uintptr_t base = map_across_leaves();
    bool armed[PAGES] = {0};
    seed_random(_i);
    for (int round = 0; round < 400; round++) {
        size_t first = random_below(PAGES), end = gl_min(first + random_size(6), PAGES);
        bool arm = random_below(2);
        size_t run = find(armed, first, end, !arm), run_end = find(armed, run, end, arm);
        struct gl_range range = pages_at(base, first, end), found = gl_cards_first_run(range, !arm);
        require(run == end
                    ? found.start >= found.end
                    : found.start == base + run * GL_PAGE && found.end == base + run_end * GL_PAGE);
        if (arm) {
            cover_and_arm(found);
            memset(armed + run, true, run_end - run);
        } else {
            gl_cards_open((struct gl_range){range.start + random_below(GL_PAGE / 2),
                                            range.end - random_below(GL_PAGE / 2)});
            memset(armed + first, false, end - first);
        }
        for (size_t i = 0; i < PAGES; i++)
            require(gl_cards_is_armed(base + i * GL_PAGE + random_below(GL_PAGE)) == armed[i] &&
                    is_writable(base + i * GL_PAGE) != armed[i]);
        require(gl_cards_any_armed() == (find(armed, 0, PAGES, true) < PAGES));
    }
    gl_cards_open(EVERYWHERE);
    ck_assert(!gl_cards_any_armed() && !gl_cards_is_armed(UINTPTR_MAX));
}
END_TEST

START_TEST(a_range_that_cannot_be_armed_stays_open)
{
    struct gl_range pages = map_pages(3);
    cover_and_arm(map_pages(1)); /* or the table's own memory might fill the hole */
    ck_assert_int_eq(munmap((void *)(pages.start + GL_PAGE), GL_PAGE), 0);
    cover_and_arm(pages);
    ck_assert(!gl_cards_is_armed(pages.start) && is_writable(pages.start));
}
END_TEST

static size_t count_mappings(void)
{
    FILE *maps = fopen("/proc/self/maps", "r");
    size_t lines = 0;
    for (int c; (c = getc_unlocked(maps)) != EOF;)
        lines += c == '\n';
    fclose(maps);
    return lines;
}

START_TEST(scattered_pages_leave_the_program_half_of_its_mappings)
{
    const size_t default_max_map_count = 65530;
    struct gl_range pages = map_pages(50000);
    bool opening = _i;
    if (opening)
        cover_and_arm(pages);
    for (uintptr_t at = pages.start; at < pages.end; at += 2 * GL_PAGE) {
        (opening ? gl_cards_open : cover_and_arm)(pages_at(at, 0, 1));
        require(!opening || !gl_cards_is_armed(at));
    }
    ck_assert(gl_cards_any_armed());
    ck_assert_uint_lt(count_mappings(), default_max_map_count / 2);
    for (uintptr_t at = pages.start; at < pages.end; at += 101 * GL_PAGE)
        require(is_writable(at) != gl_cards_is_armed(at));
    gl_cards_open(EVERYWHERE);
    ck_assert_uint_lt(count_mappings(), 1000);
}
END_TEST

int main(void)
{
    TCase *cases = tcase_create("cards");
    tcase_add_loop_test(cases, cards_and_protection_change_together, 0, 3);
    tcase_add_test(cases, a_range_that_cannot_be_armed_stays_open);
    tcase_add_loop_test(cases, scattered_pages_leave_the_program_half_of_its_mappings, 0, 2);
    return run_cases("cards", cases);
}
