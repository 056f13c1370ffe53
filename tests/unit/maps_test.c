/* Parsing the text of /proc/PID/maps and smaps. */
#include "scan/os/maps_line.h"
#include "scan/roots/maps.h"
#include "tests/unit/support/harness.h"

#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

static struct gl_vector mappings;
static int text;

static void open_text(void)
{
    text = memfd_create("maps", 0);
}

static void add_line(size_t page, const char *name)
{
    dprintf(text, "%zx-%zx rw-p 00000000 00:01 %zu    %s\n", page * GL_PAGE, (page + 1) * GL_PAGE,
            page, name);
}

static const struct gl_mapping *parse(size_t expected_count)
{
    ck_assert_ptr_null(gl_maps_read_from(text, &mappings));
    ck_assert_uint_eq(mappings.count, expected_count);
    return mappings.items;
}

START_TEST(every_field_is_read)
{
    struct gl_maps_line line;
    ck_assert(
        gl_maps_line_parse("7f0a1000-7f0a3000 r-xs 1000000a0 103:1f 987   /a b (deleted)", &line));
    ck_assert(line.range.start == 0x7f0a1000 && line.range.end == 0x7f0a3000);
    ck_assert(line.readable && !line.writable && line.executable && line.shared);
    ck_assert(line.offset == 0x1000000a0 && line.file_system == makedev(0x103, 0x1f));
    ck_assert_uint_eq(line.inode, 987);
    ck_assert_str_eq(line.name, "/a b (deleted)");
}
END_TEST

START_TEST(a_line_that_is_cut_short_is_refused)
{
    const char whole[] = "1000-2000 rw-p 00000000 00:";
    for (size_t length = 0; length < strlen(whole); length++) {
        char cut[sizeof whole] = {0};
        memcpy(cut, whole, length);
        require(!gl_maps_line_parse(cut, &(struct gl_maps_line){0}));
    }
    add_line(1, "");
    dprintf(text, "2000-3000 rw\n");
    add_line(3, "");
    ck_assert_ptr_nonnull(gl_maps_read_from(text, &mappings));
}
END_TEST

START_TEST(an_empty_or_missing_list_is_a_failure)
{
    ck_assert_ptr_nonnull(gl_maps_read_from(text, &mappings));
    ck_assert_ptr_nonnull(gl_maps_read_from(-1, &mappings));
}
END_TEST

START_TEST(the_name_tells_the_backing)
{
    static const struct {
        const char *name;
        enum gl_backing backing;
    } names[] = {
        {"", GL_BACKING_ANONYMOUS},
        {"[heap]", GL_BACKING_ANONYMOUS},
        {"[anon:a name]", GL_BACKING_ANONYMOUS},
        {"[stack]", GL_BACKING_MAIN_STACK},
        {"/lib/libc.so.6 (deleted)", GL_BACKING_FILE},
        {"/tmp/[stack]", GL_BACKING_FILE},
        {"/tmp/anon_inode:[io_uring]", GL_BACKING_FILE},
        {"/tmp/a\\0121000-2000 rw-p VmFlags: dc", GL_BACKING_FILE},
        {"/device", GL_BACKING_FILE},
        {"/dev/zero (deleted)", GL_BACKING_MEMORY_FILE},
        {"/dev/shm/x", GL_BACKING_MEMORY_FILE},
        {"/memfd:x (deleted)", GL_BACKING_MEMORY_FILE},
        {"/SYSV00000000 (deleted)", GL_BACKING_MEMORY_FILE},
        {"[anon_shmem:x]", GL_BACKING_MEMORY_FILE},
        {"[vvar]", GL_BACKING_DEVICE},
        {"/sys/bus/pci/resource0", GL_BACKING_DEVICE},
        {"anon_inode:[perf_event]", GL_BACKING_DEVICE},
        {"socket:[5]", GL_BACKING_DEVICE},
    };
    for (size_t i = 0; i < GL_COUNT(names); i++)
        add_line(i + 1, names[i].name);
    const struct gl_mapping *all = parse(GL_COUNT(names));
    for (size_t i = 0; i < GL_COUNT(names); i++)
        ck_assert_msg(all[i].backing == names[i].backing, "%s", names[i].name);
}
END_TEST

START_TEST(under_dev_only_a_regular_file_is_memory)
{
    const int files[] = {text, -1};
    for (size_t i = 0; i < GL_COUNT(files); i++) {
        char name[32] = "/dev/null";
        struct stat status;
        if (files[i] >= 0)
            snprintf(name, sizeof name, "/dev/fd/%d", files[i]);
        require(stat(name, &status) == 0);
        dprintf(text, "%zu000-%zu000 rw-s 0 %x:%x %lu %s\n", i + 1, i + 2, major(status.st_dev),
                minor(status.st_dev), status.st_ino, name);
    }
    const struct gl_mapping *all = parse(2);
    ck_assert(all[0].backing == GL_BACKING_MEMORY_FILE && all[1].backing == GL_BACKING_DEVICE);
}
END_TEST

START_TEST(an_unknown_ring_forbids_reclaiming)
{
    add_line(1, _i ? "anon_inode:[io_uring]" : "/[aio] (deleted)");
    ck_assert_ptr_nonnull(gl_maps_read_from(text, &mappings));
}
END_TEST

/* The reads then end at all sorts of places in a line. */
START_TEST(lines_of_any_length_are_read_once)
{
    enum { LINES = 3000 };
    static char name[(1 << 14) + 1];
    seed_random(_i);
    for (size_t page = 1; page <= LINES; page++) {
        size_t length = random_size(14);
        memset(name, '/', length);
        name[length] = '\0';
        add_line(page, name);
    }
    const struct gl_mapping *all = parse(LINES);
    for (size_t i = 0; i < LINES; i++)
        require(all[i].range.start == (i + 1) * GL_PAGE && all[i].inode == i + 1 &&
                all[i].backing == GL_BACKING_FILE);
}
END_TEST

START_TEST(a_mapping_that_is_listed_again_does_not_overlap)
{
    dprintf(text, "1000-3000 rw-p 0 00:00 0\n2000-3000 rw-p 0 00:00 0\n1000-5000 r--p 0 00:00 0\n");
    const struct gl_mapping *all = parse(2);
    ck_assert(all[1].range.start == 0x3000 && all[1].range.end == 0x5000 && !all[1].writable);
    ck_assert(gl_maps_from(&mappings, 0) == &all[0] && gl_maps_from(&mappings, 0x3000) == &all[1]);
    ck_assert_ptr_null(gl_maps_from(&mappings, 0x5000));
}
END_TEST

START_TEST(details_belong_to_the_mapping_before_them)
{
    static const char *const details[] = {"ProtectionKey:   0\nVmFlags: rd wr mr mw me ac",
                                          "VmFlags: rd wr dc", "VmFlags: rd wr uw",
                                          "ProtectionKey:   3\nVmFlags: rd wr", "VmFlags: rd lo"};
    for (size_t i = 0; i < GL_COUNT(details); i++) {
        add_line(i + 1, "");
        dprintf(text, "Size:  4 kB\nAnonymous:  4 kB\n%s \n", details[i]);
    }
    const struct gl_mapping *all = parse(GL_COUNT(details));
    for (size_t i = 0; i < GL_COUNT(details); i++)
        ck_assert(all[i].lost_in_fork == (i == 1) && all[i].tracked == (i == 2) &&
                  all[i].special == (i == 1 || i >= 3));
}
END_TEST

int main(void)
{
    TCase *cases = tcase_create("maps");
    tcase_add_checked_fixture(cases, open_text, NULL);
    tcase_add_test(cases, every_field_is_read);
    tcase_add_test(cases, a_line_that_is_cut_short_is_refused);
    tcase_add_test(cases, an_empty_or_missing_list_is_a_failure);
    tcase_add_test(cases, the_name_tells_the_backing);
    tcase_add_test(cases, under_dev_only_a_regular_file_is_memory);
    tcase_add_loop_test(cases, an_unknown_ring_forbids_reclaiming, 0, 2);
    tcase_add_loop_test(cases, lines_of_any_length_are_read_once, 0, 4);
    tcase_add_test(cases, a_mapping_that_is_listed_again_does_not_overlap);
    tcase_add_test(cases, details_belong_to_the_mapping_before_them);
    return run_cases("maps", cases);
}
