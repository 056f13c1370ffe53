/* Reading the control group's limit, from a made-up tree of files. */
#include "scan/os/proc.h"
#include "scan/pacer/limit.h"
#include "tests/unit/support/bare_heap.h"

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#define V2(group) "/sys/fs/cgroup" group "/memory.max"
#define V1(group) "/sys/fs/cgroup/memory" group "/memory.limit_in_bytes"
#define HIGH(group) "/sys/fs/cgroup" group "/memory.high"
#define CPU(group) "/sys/fs/cgroup" group "/cpu.max"
#define CFS(group, file) "/sys/fs/cgroup/cpu" group "/cpu.cfs_" file "_us"
#define V1_UNLIMITED "9223372036854771712\n"

static const struct tree {
    const char *name, *groups;
    uint64_t limit;
    const char *files[3][2];
} trees[] = {
    {"v2", "0::/a/b\n", 7000, {{V2("/a/b"), "7000\n"}, {V2("/a"), "max\n"}, {V2("/c"), "1\n"}}},
    {"v2, lower above", "0::/a/b\n", 5000, {{V2("/a/b"), "7000\n"}, {V2("/a"), "5000\n"}}},
    {"v2, lower below", "0::/a/b\n", 7000, {{V2("/a/b"), "7000\n"}, {V2(""), "9000\n"}}},
    {"v2, high", "0::/a\n", 6000, {{V2("/a"), "7000\n"}, {HIGH("/a"), "6000\n"}}},
    {"v2, only high above", "0::/a/b\n", 6000, {{V2("/a/b"), "max\n"}, {HIGH("/a"), "6000\n"}}},
    {"v2, high over max", "0::/a\n", 7000, {{V2("/a"), "7000\n"}, {HIGH("/a"), "8000\n"}}},
    {"v2, unlimited", "0::/a\n", GL_OFF, {{V2("/a"), "max\n"}}},
    {"v2, own namespace", "0::/\n", UINT64_C(1) << 36, {{V2(""), "68719476736\n"}}},
    {"v2, odd name", "0::/a:b %s.scope\n", 7000, {{V2("/a:b %s.scope"), "7000\n"}}},
    {"v1",
     "5:cpu,cpuacct:/c\n4:memory:/a\n1:name=systemd:/c\n",
     7000,
     {{V1("/a"), "7000\n"}, {V1(""), V1_UNLIMITED}, {V1("/c"), "1\n"}}},
    {"v1, unlimited", "4:memory:/a\n", GL_OFF, {{V1("/a"), V1_UNLIMITED}}},
    {"v1, only the leaf mounted", "4:memory:/docker/1f\n", 7000, {{V1(""), "7000\n"}}},
    {"v1, with another controller", "4:hugetlb,memory:/a\n", 7000, {{V1("/a"), "7000\n"}}},
    {"hybrid", "4:memory:/a\n0::/b\n", 7000, {{V1("/a"), "7000\n"}}},
    {"bad lines", "\nnonsense\n3:\n0::/a\n", 7000, {{V2("/a"), "7000\n"}}},
    {"bad numbers", "0::/a\n", GL_OFF, {{V2("/a"), ""}, {V2(""), "-1\n"}}},
    {"nothing mounted", "0::/a\n", GL_OFF, {{NULL}}},
    {"no /proc", NULL, GL_OFF, {{V2(""), "7000\n"}}},
};

static const struct tree cpu_trees[] = {
    {"v2", "0::/a\n", 2, {{CPU("/a"), "200000 100000\n"}}},
    {"v2, rounded up", "0::/a\n", 1, {{CPU("/a"), "5000 100000\n"}}},
    {"v2, above", "0::/a/b\n", 3, {{CPU("/a/b"), "max 100000\n"}, {CPU("/a"), "25000 10000\n"}}},
    {"v2, unlimited", "0::/a\n", GL_OFF, {{CPU("/a"), "max 100000\n"}}},
    {"v2, no period", "0::/a\n", GL_OFF, {{CPU("/a"), "1000\n"}, {CPU(""), "1000 0\n"}}},
    {"v1", "3:cpu,cpuacct:/a\n", 4, {{CFS("/a", "quota"), "400\n"}, {CFS("/a", "period"), "100"}}},
    {"v1, unlimited", "3:cpu:/\n", GL_OFF, {{CFS("", "quota"), "-1\n"}, {CFS("", "period"), "9"}}},
    {"v1, cpuset", "3:cpuset:/\n", GL_OFF, {{CFS("", "quota"), "9\n"}, {CFS("", "period"), "9"}}},
};

static void write_file(const char *root, const char *name, const char *text)
{
    char path[GL_PATH_MAX];
    snprintf(path, sizeof path, "%s%s", root, name);
    for (char *slash = path + strlen(root); (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        mkdir(path, 0700);
    }
    FILE *file = fopen(path, "w");
    require(file && fputs(text, file) >= 0 && fclose(file) == 0);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
    (void)status, (void)kind, (void)walk;
    return remove(path);
}

static void check_tree(const struct tree *tree, uint64_t (*read)(const char *root))
{
    char root[] = "/tmp/gleaner-cgroup-XXXXXX";
    ck_assert_ptr_nonnull(mkdtemp(root));
    if (tree->groups)
        write_file(root, "/proc/self/cgroup", tree->groups);
    for (size_t i = 0; i < GL_COUNT(tree->files) && tree->files[i][0]; i++)
        write_file(root, tree->files[i][0], tree->files[i][1]);
    uint64_t limit = read(root);
    nftw(root, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    ck_assert_msg(limit == tree->limit, "%s: got %lu", tree->name, limit);
}

START_TEST(the_lowest_limit_of_the_group_and_its_ancestors_counts)
{
    check_tree(&trees[_i], gl_cgroup_limit);
}
END_TEST

START_TEST(so_does_the_lowest_quota_of_cpu_time)
{
    check_tree(&cpu_trees[_i], gl_cgroup_cores);
}
END_TEST

START_TEST(the_heap_gets_what_other_memory_leaves)
{
    const size_t limit = 1024 * GL_MIB, bytes = 32 * GL_MIB;
    set_up_heap();
    gl_proc_open();
    size_t share = gl_heap_share_of(limit, &heap, 0);
    ck_assert(share > limit / 2 && share < limit);
    memset((void *)allocate(bytes), 1, bytes);
    ck_assert_uint_ge(gl_heap_share_of(limit, &heap, 0), share - bytes / 4);
    share = gl_heap_share_of(limit, &heap, 0);
    memset((void *)map_pages(bytes / GL_PAGE).start, 1, bytes);
    ck_assert_uint_le(gl_heap_share_of(limit, &heap, 0), share - bytes / 2);
    share = gl_heap_share_of(limit, &heap, 0);
    ck_assert_uint_le(gl_heap_share_of(limit, &heap, 10), share - share / 10);
    ck_assert_uint_ge(gl_heap_share_of(limit, &heap, 100), share / 2);
    ck_assert_uint_eq(gl_heap_share_of(GL_MIB, &heap, 0), 0);
    ck_assert_uint_eq(gl_heap_share_of(GL_OFF, &heap, 0), GL_OFF);
}
END_TEST

int main(void)
{
    TCase *cases = tcase_create("limit");
    tcase_add_loop_test(cases, the_lowest_limit_of_the_group_and_its_ancestors_counts, 0,
                        GL_COUNT(trees));
    tcase_add_loop_test(cases, so_does_the_lowest_quota_of_cpu_time, 0, GL_COUNT(cpu_trees));
    tcase_add_test(cases, the_heap_gets_what_other_memory_leaves);
    return run_cases("limit", cases);
}
