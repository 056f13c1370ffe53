/* Which pages a pass over the roots visits, for each kind of mapping. */
#include "scan/os/proc.h"
#include "scan/roots/roots.h"
#include "scan/threads/threads.h"
#include "tests/unit/support/bare_heap.h"

#include <sys/mman.h>
#include <unistd.h>

enum { PAGES = 32 }; /* a bit for each, in the sets below */
#define BYTES (PAGES * GL_PAGE)
#define PAGE_BIT(page) (UINT32_C(1) << (page))

static struct gl_roots roots = {.heap = &heap};
static struct gl_range area;

static struct {
    uint32_t pages;
    uintptr_t lowest;
    struct gl_root root;
} seen;

static uintptr_t page_at(size_t page)
{
    return area.start + page * GL_PAGE;
}

static void write_page(size_t page)
{
    *(volatile char *)page_at(page) = 1;
}

/* Between two gaps, so that it merges with no neighbour. */
static void map_area(int flags, int fd)
{
    struct gl_range around = map_pages(PAGES + 2);
    area = gl_range_at(around.start + GL_PAGE, BYTES);
    require(munmap((void *)around.start, around.end - around.start) == 0);
    require(mmap((void *)area.start, BYTES, PROT_READ | PROT_WRITE, flags | MAP_FIXED, fd, 0) !=
            MAP_FAILED);
    madvise((void *)area.start, BYTES, MADV_NOHUGEPAGE);
}

static int new_file(void)
{
    int fd = memfd_create("roots", 0);
    require(ftruncate(fd, BYTES) == 0);
    return fd;
}

static void record_range(void *unused, const struct gl_root *root, struct gl_range range)
{
    (void)unused;
    range = gl_range_clip(range, area);
    if (range.start >= range.end)
        return;
    seen.root = *root;
    seen.lowest = gl_min(seen.lowest, range.start);
    for (size_t page = 0; page < PAGES; page++)
        if (gl_range_overlaps(range, gl_range_at(page_at(page), GL_PAGE)))
            seen.pages |= PAGE_BIT(page);
}

static void ignore_word(void *unused, const struct gl_root *root, uintptr_t address)
{
    (void)unused, (void)root, (void)address;
}

/* Keeps only the mappings of the area: a sanitizer has terabytes of others. */
static uint32_t visited_by(struct gl_root_pass pass)
{
    gl_proc_open();
    roots.mappings.count = 0;
    require(!gl_roots_list(&roots, NULL, false));
    struct gl_mapping *all = roots.mappings.items;
    size_t kept = 0;
    for (size_t i = 0; i < roots.mappings.count; i++)
        if (gl_range_overlaps(all[i].range, area))
            all[kept++] = all[i];
    roots.mappings.count = kept;
    pass.range = record_range;
    pass.word = ignore_word;
    seen.pages = 0;
    seen.lowest = UINTPTR_MAX;
    require(kept && !gl_roots_visit(&roots, &pass));
    return seen.pages;
}

static uint32_t visited(void)
{
    return visited_by((struct gl_root_pass){.stopped = true});
}

START_TEST(of_anonymous_memory_only_touched_pages_count)
{
    map_area(MAP_PRIVATE | MAP_ANONYMOUS, -1);
    ck_assert_uint_eq(visited(), 0);
    write_page(3);
    write_page(20);
    protect_page(page_at(20), PROT_NONE);
    ck_assert_uint_eq(visited(), PAGE_BIT(3) | PAGE_BIT(20));
    ck_assert_int_eq(seen.root.kind, GL_ROOT_MAPPING);
}
END_TEST

START_TEST(in_a_row_of_small_mappings_only_touched_pages_count)
{
    seed_random(_i);
    map_area(MAP_PRIVATE | MAP_ANONYMOUS, -1);
    uint32_t written = (uint32_t)random_word();
    for (size_t page = 0; page < PAGES; page++) {
        if (written & PAGE_BIT(page))
            write_page(page);
        if (page % 8 == 7 || !random_below(3))
            protect_page(page_at(page), random_below(2) ? PROT_READ : PROT_NONE);
    }
    ck_assert_uint_eq(visited(), written);
}
END_TEST

START_TEST(of_a_data_segment_only_written_pages_count)
{
    map_area(MAP_PRIVATE, new_file());
    require(*(volatile char *)page_at(1) == 0);
    write_page(7);
    ck_assert_uint_eq(visited(), PAGE_BIT(7));
    ck_assert_int_eq(seen.root.kind, GL_ROOT_DATA);
}
END_TEST

START_TEST(only_an_exact_pass_reads_shared_pages_that_others_wrote)
{
    int fd = new_file();
    map_area(MAP_SHARED, fd);
    write_page(2);
    require(pwrite(fd, "x", 1, 30 * GL_PAGE) == 1);
    ck_assert_uint_eq(visited(), PAGE_BIT(2));
    roots.exact = true;
    ck_assert(visited() & PAGE_BIT(2) && seen.pages & PAGE_BIT(30));
    ck_assert_uint_eq(visited_by((struct gl_root_pass){.share = GL_ROOTS_INHERITED}), 0);
}
END_TEST

static struct gl_thread *run_on_area(uintptr_t sp)
{
    gl_threads_init();
    struct gl_thread *thread = gl_thread_self();
    map_area(MAP_PRIVATE | MAP_ANONYMOUS, -1);
    write_page(1);
    write_page(PAGES - 1);
    thread->stack = area;
    thread->sp = sp ? area.start + sp : GL_PAGE;
    return thread;
}

START_TEST(a_stack_counts_from_its_red_zone_up)
{
    const struct gl_thread *thread = run_on_area((PAGES - 2) * GL_PAGE + 512);
    ck_assert_uint_eq(visited(), PAGE_BIT(PAGES - 2) | PAGE_BIT(PAGES - 1));
    ck_assert_uint_eq(seen.lowest, thread->sp - GL_RED_ZONE);
    ck_assert(seen.root.kind == GL_ROOT_STACK && seen.root.key == thread->tid);
}
END_TEST

START_TEST(a_stack_that_its_thread_has_left_counts_wherever_it_was_touched)
{
    run_on_area(0);
    ck_assert_uint_eq(visited(), PAGE_BIT(1) | PAGE_BIT(PAGES - 1));
}
END_TEST

START_TEST(a_brief_pass_leaves_out_large_mappings)
{
    map_area(MAP_PRIVATE | MAP_ANONYMOUS, -1);
    write_page(0);
    write_page(20);
    require(munmap((void *)page_at(2), GL_PAGE) == 0);
    ck_assert_uint_eq(visited_by((struct gl_root_pass){.stopped = true, .brief = true}),
                      PAGE_BIT(0));
}
END_TEST

static bool report_page_five(struct gl_range part, struct gl_range mapping, bool rearm,
                             gl_range_visitor *visit, void *context)
{
    (void)part, (void)mapping, (void)rearm;
    visit(context, gl_range_at(page_at(5), GL_PAGE));
    return true;
}

START_TEST(under_a_barrier_only_dirty_pages_and_their_borders_count)
{
    const struct gl_barrier barrier = {.kind = GL_BARRIER_UFFD, .harvest_root = report_page_five};
    map_area(MAP_PRIVATE | MAP_ANONYMOUS, -1);
    write_page(20);
    ck_assert_uint_eq(visited_by((struct gl_root_pass){.barrier = &barrier}),
                      PAGE_BIT(4) | PAGE_BIT(5) | PAGE_BIT(6));
    ck_assert_uint_eq(seen.lowest, page_at(5) - sizeof(uintptr_t));
}
END_TEST

START_TEST(the_collectors_memory_and_the_heap_are_left_out)
{
    map_area(MAP_PRIVATE | MAP_ANONYMOUS, -1);
    memset((void *)area.start, 1, BYTES);
    roots.own_data = gl_range_at(page_at(8), 2 * GL_PAGE);
    ck_assert_uint_eq(visited(), ~(PAGE_BIT(8) | PAGE_BIT(9)));
    const uintptr_t others[] = {(uintptr_t)gl_own_alloc(BYTES), allocate(BYTES)};
    for (size_t i = 0; i < GL_COUNT(others); i++) {
        area = gl_range_at(others[i], BYTES);
        write_page(1);
        ck_assert_uint_eq(visited(), 0);
    }
}
END_TEST

int main(void)
{
    TCase *cases = tcase_create("roots");
    tcase_add_checked_fixture(cases, set_up_heap, NULL);
    tcase_add_test(cases, of_anonymous_memory_only_touched_pages_count);
    tcase_add_loop_test(cases, in_a_row_of_small_mappings_only_touched_pages_count, 0, 20);
    tcase_add_test(cases, of_a_data_segment_only_written_pages_count);
    tcase_add_test(cases, only_an_exact_pass_reads_shared_pages_that_others_wrote);
    tcase_add_test(cases, a_stack_counts_from_its_red_zone_up);
    tcase_add_test(cases, a_stack_that_its_thread_has_left_counts_wherever_it_was_touched);
    tcase_add_test(cases, a_brief_pass_leaves_out_large_mappings);
    tcase_add_test(cases, under_a_barrier_only_dirty_pages_and_their_borders_count);
    tcase_add_test(cases, the_collectors_memory_and_the_heap_are_left_out);
    return run_cases("roots", cases);
}
