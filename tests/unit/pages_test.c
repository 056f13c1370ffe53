/* The kernel's record of written pages, read in both ways, against a model. */
#include "scan/barrier/uffd.h"
#include "scan/os/pages.h"
#include "scan/os/proc.h"
#include "tests/unit/support/harness.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/utsname.h>
#include <unistd.h>

enum { PAGES = 4096 };
static struct gl_range pages;

static void note(void *seen, struct gl_range run)
{
    memset((bool *)seen + (run.start - pages.start) / GL_PAGE, 1, (run.end - run.start) / GL_PAGE);
}

static void write_some(bool *written)
{
    memset(written, 0, PAGES);
    for (size_t runs = random_size(6); runs; runs--) {
        size_t first = random_below(PAGES), end = gl_min(first + random_size(9), PAGES);
        for (size_t page = first; page < end; page++)
            written[page] = *(volatile bool *)(pages.start + page * GL_PAGE) = true;
    }
}

START_TEST(both_scans_find_just_the_written_pages)
{
    seed_random(_i);
    gl_proc_open();
    pages = map_pages(PAGES);
    madvise((void *)pages.start, PAGES * GL_PAGE, MADV_NOHUGEPAGE);
    ck_assert_int_lt(gl_pages_each_written_quickly(pages, false, note, NULL), 0);
    ck_assert(gl_uffd_register(gl_uffd_open(), pages));
    for (int round = 0; round < 20; round++) {
        bool written[PAGES], quickly[PAGES] = {0}, slowly[PAGES] = {0};
        write_some(written);
        require(gl_pages_each_written_quickly(pages, false, note, quickly) == 0);
        require(gl_pages_each_written(pages, true, note, slowly) == 0);
        require(memcmp(written, quickly, PAGES) == 0 && memcmp(written, slowly, PAGES) == 0);
    }
}
END_TEST

START_TEST(the_kernels_version_compares_by_parts)
{
    struct utsname system;
    ck_assert_int_eq(uname(&system), 0);
    char *rest;
    unsigned major = (unsigned)strtoul(system.release, &rest, 10);
    unsigned minor = (unsigned)strtoul(rest + 1, NULL, 10);
    ck_assert(gl_kernel_is_at_least(major, minor) && gl_kernel_is_at_least(major - 1, minor + 1));
    ck_assert(!gl_kernel_is_at_least(major, minor + 1) && !gl_kernel_is_at_least(major + 1, 0));
}
END_TEST

int main(void)
{
    TCase *cases = tcase_create("pages");
    tcase_add_test(cases, the_kernels_version_compares_by_parts);
    int fd = gl_uffd_open();
    if (fd >= 0 && close(fd) == 0 && gl_kernel_is_at_least(6, 10))
        tcase_add_loop_test(cases, both_scans_find_just_the_written_pages, 0, 8);
    else
        puts("the scans are not tested: they need userfaultfd and Linux 6.10");
    return run_cases("pages", cases);
}
