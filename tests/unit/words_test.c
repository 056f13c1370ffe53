/* The scan loops against a naive statement of what a candidate is, and careful reading. */
#include "scan/mark/guarded_words.h"
#include "scan/mark/words_avx2.h"
#include "scan/os/proc.h"
#include "tests/unit/support/harness.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

struct finds {
    size_t count;
    struct find {
        uintptr_t at, address;
    } items[8 * GL_PAGE];
};

static struct finds expected, found;

static void record(void *context, uintptr_t at, uintptr_t address)
{
    struct finds *finds = context;
    require(finds->count < GL_COUNT(finds->items));
    finds->items[finds->count++] = (struct find){at, address};
}

static bool is_tag(uint64_t value)
{
    return value >= GL_HEAP_TAG && value <= GL_HEAP_TAG + gl_further_tags;
}

static void expect_naively(struct gl_range range, bool scrambled)
{
    for (uintptr_t at = range.start; at + 8 <= range.end; at++) {
        uint64_t word;
        memcpy(&word, (const void *)at, 8);
        uint64_t address = at % 8 ? word : word << 16 >> 16;
        if (is_tag(address >> 40))
            record(&expected, at, address);
        address = gl_cpu_unscramble(word, gl_cpu_pointer_guard());
        if (scrambled && at % 8 == 0 && is_tag(address >> 40))
            record(&expected, at, address);
    }
}

static int compare(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(struct find));
}

static void make_set(struct finds *finds)
{
    qsort(finds->items, finds->count, sizeof *finds->items, compare);
    size_t count = 0;
    for (size_t i = 0; i < finds->count; i++)
        if (!count || compare(&finds->items[count - 1], &finds->items[i]) != 0)
            finds->items[count++] = finds->items[i];
    finds->count = count;
}

/* Returns how many there were, and forgets them. */
static size_t require_same_finds(void)
{
    make_set(&expected);
    make_set(&found);
    size_t count = found.count;
    require(count == expected.count);
    require(memcmp(found.items, expected.items, count * sizeof *found.items) == 0);
    found.count = expected.count = 0;
    return count;
}

static uint64_t random_pointer(void)
{
    return (GL_HEAP_TAG + random_below(gl_further_tags + 1)) << GL_TAG_SHIFT | random_word() >> 24;
}

static void put(uintptr_t at, uint64_t word)
{
    memcpy((void *)at, &word, 8);
}

/* Pointers in every form and at every offset, over noise that is rich in tags and zeroes. */
static void fill(struct gl_range range)
{
    for (uintptr_t at = range.start; at < range.end; at++) {
        const uint8_t bytes[] = {0,
                                 0,
                                 GL_HEAP_TAG,
                                 GL_HEAP_TAG ^ 0x80,
                                 GL_HEAP_TAG ^ 1,
                                 0xff,
                                 (uint8_t)(GL_HEAP_TAG + gl_further_tags),
                                 (uint8_t)(GL_HEAP_TAG + gl_further_tags + 1)};
        *(uint8_t *)at = bytes[random_below(GL_COUNT(bytes))];
    }
    for (size_t size = range.end - range.start, count = size / 128; count; count--) {
        put(range.start + random_below(size - 7), random_pointer());
        put(range.start + random_below(size / 8) * 8, random_pointer() | random_word() << 48);
        put(range.start + random_below(size / 8) * 8,
            gl_cpu_scramble(random_pointer(), gl_cpu_pointer_guard()));
    }
}

static void scan_portably(struct gl_range range, gl_word_visitor *visit, void *context)
{
    gl_words_portable(range, range, visit, context);
}

GL_AVX2 static uint64_t *gather_by_avx2(struct gl_range range, uint64_t *words)
{
    return gl_words_gather_avx2(range, words, record, &found);
}

static void require_gathered(struct gl_range range, const uint64_t *words, const uint64_t *end)
{
    while (end > words)
        record(&found, 0, *--end & GL_ADDRESS_MASK);
    expect_naively(range, true);
    for (size_t i = 0; i < GL_COUNT(found.items); i++)
        found.items[i].at = expected.items[i].at = 0;
    require_same_finds();
}

START_TEST(gathering_finds_the_same_addresses)
{
    struct gl_range page = map_pages(1);
    static uint64_t words[GL_PAGE / 8 + 4];
    for (size_t round = 0; round < 600; round++) {
        gl_further_tags = round < 400 ? 0 : (unsigned)(round - 400) / 30 * 5 + 1;
        if (round % 30 == 0)
            fill(page);
        struct gl_range range = {page.start + 8 * random_below(256),
                                 page.end - 8 * random_below(256)};
        uint64_t *end = round % 2 && gl_words_suit_avx2()
                            ? gather_by_avx2(range, words)
                            : gl_words_gather_portable(range, words, record, &found);
        require_gathered(range, words, end);
    }
}
END_TEST

START_TEST(gathering_finds_a_lone_candidate_anywhere_in_text)
{
    struct gl_range range = gl_range_at(map_pages(1).start + 8, 1000);
    static uint64_t words[GL_PAGE / 8 + 4];
    for (uintptr_t at = range.start; at + 8 <= range.end; at += _i ? 8 : 1) {
        memset((void *)range.start, 'x', range.end - range.start);
        uint64_t pointer = random_pointer();
        put(at, _i ? gl_cpu_scramble(pointer, gl_cpu_pointer_guard()) : pointer);
        uint64_t *end = gl_words_suit_avx2()
                            ? gather_by_avx2(range, words)
                            : gl_words_gather_portable(range, words, record, &found);
        require_gathered(range, words, end);
    }
}
END_TEST

START_TEST(every_loop_finds_what_the_oracle_finds_and_stays_in_bounds)
{
    /* gl_words_each is the AVX2 loop wherever the CPU can run that. */
    void (*const loops[])(struct gl_range, gl_word_visitor *,
                          void *) = {scan_portably, gl_words_each, gl_words_plain};
    uintptr_t start = map_pages(3).start + GL_PAGE, end = start + GL_PAGE;
    protect_page(start - GL_PAGE, PROT_NONE);
    protect_page(end, PROT_NONE);
    size_t total = 0;
    for (size_t round = 0; round < 3000; round++) {
        if (round % 30 == 0)
            fill((struct gl_range){start, end});
        size_t size = 8 * (random_size(9) - 1);
        const size_t offsets[] = {0, GL_PAGE - size, random_below(GL_PAGE - size + 1) / 8 * 8};
        struct gl_range range = {start + offsets[round % 3], start + offsets[round % 3] + size};
        expect_naively(range, loops[_i] != gl_words_plain);
        loops[_i](range, record, &found);
        total += require_same_finds();
    }
    ck_assert_uint_gt(total, 10000);
}
END_TEST

/* Four pages, with a pointer across each border. */
static struct gl_range filled_pages(void)
{
    struct gl_range pages = map_pages(4);
    fill(pages);
    for (uintptr_t border = pages.start + GL_PAGE; border < pages.end; border += GL_PAGE)
        put(border - 1 - random_below(7), random_pointer());
    catch_faults();
    return pages;
}

START_TEST(careful_reading_sees_through_protection)
{
    seed_random(_i);
    struct gl_range pages = filled_pages();
    struct gl_range range = {pages.start + 8 * random_below(9), pages.end - 8 * random_below(9)};
    /* The word before a readable stretch counts as zero, so a tag here would be one find more. */
    put(range.start, 0);
    expect_naively(range, true);
    protect_page(pages.start + (size_t)_i * GL_PAGE, PROT_NONE);
    gl_proc_open();
    ck_assert(gl_words_carefully(0, range, record, &found));
    ck_assert_uint_gt(require_same_finds(), 0);
}
END_TEST

START_TEST(careful_reading_skips_a_hole)
{
    struct gl_range pages = filled_pages();
    struct gl_range hole = {pages.start + GL_PAGE, pages.start + 2 * GL_PAGE};
    put(pages.start, 0);
    put(hole.end, 0);
    expect_naively((struct gl_range){pages.start, hole.start}, true);
    expect_naively((struct gl_range){hole.end, pages.end}, true);
    ck_assert_int_eq(munmap((void *)hole.start, GL_PAGE), 0);
    ck_assert(gl_words_carefully(0, pages, record, &found));
    ck_assert_uint_gt(require_same_finds(), 0);
}
END_TEST

START_TEST(pages_beyond_the_end_of_a_file_are_empty)
{
    int file = memfd_create("short", 0);
    uint64_t word = random_pointer();
    ck_assert_int_eq(write(file, &word, 8), 8);
    uintptr_t start = (uintptr_t)mmap(NULL, 3 * GL_PAGE, PROT_READ, MAP_PRIVATE, file, 0);
    catch_faults();
    gl_proc_open();
    record(&expected, start, word);
    ck_assert(gl_words_carefully(0, (struct gl_range){start, start + 3 * GL_PAGE}, record, &found));
    require_same_finds();
}
END_TEST

START_TEST(without_proc_a_protected_page_is_reported_as_unreadable)
{
    struct gl_range pages = filled_pages();
    protect_page(pages.start + GL_PAGE, PROT_NONE);
    ck_assert(!gl_words_carefully(0, pages, record, &found));
}
END_TEST

int main(void)
{
    TCase *cases = tcase_create("words");
    tcase_add_test(cases, gathering_finds_the_same_addresses);
    tcase_add_loop_test(cases, gathering_finds_a_lone_candidate_anywhere_in_text, 0, 2);
    tcase_add_loop_test(cases, every_loop_finds_what_the_oracle_finds_and_stays_in_bounds, 0, 3);
    tcase_add_loop_test(cases, careful_reading_sees_through_protection, 0, 4);
    tcase_add_test(cases, careful_reading_skips_a_hole);
    tcase_add_test(cases, pages_beyond_the_end_of_a_file_are_empty);
    tcase_add_test(cases, without_proc_a_protected_page_is_reported_as_unreadable);
    return run_cases("words", cases);
}
