#include "scan/options/option_table.h"
#include "scan/options/quantity.h"
#include "scan/os/sys.h"

#include <check.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

static struct gl_options options;
static char error[512];

static bool parse(const char *text)
{
    gl_options_default(&options);
    return gl_options_parse(&options, text, error, sizeof(error));
}

static bool same_bytes(const void *a, const void *b, size_t size)
{
    return memcmp(a, b, size) == 0;
}

START_TEST(defaults_are_the_documented_ones)
{
    ck_assert(parse(NULL));
    ck_assert(options.mode == GL_MODE_PARK && options.free == GL_FREE_NOW);
    ck_assert(options.barrier == GL_BARRIER_AUTO && options.stacks == GL_STACKS_OFF);
    ck_assert_uint_eq(options.growth_percent, 100);
    ck_assert_uint_eq(options.min_heap_bytes, 8 * GL_MIB);
    ck_assert_uint_eq(options.limit_bytes, GL_OFF);
    ck_assert_uint_eq(options.period_ns, GL_DEFAULT_PERIOD_NS);
    ck_assert_uint_eq(options.pause_ns, 500 * GL_US);
    ck_assert_uint_eq(options.markers, 0);
    ck_assert(!options.generational && !options.control && !options.trace && !options.verify);
    ck_assert(!*options.log && !*options.stats && !*options.dump && !*options.events);
    ck_assert(!*options.store && options.store_limit_bytes == GL_OFF);
}
END_TEST

START_TEST(every_key_sets_its_own_field)
{
    ck_assert(parse("mode=audit:free=quarantine:barrier=uffd:growth=25%:min_heap=3M:limit=cgroup:"
                    "period=off:pause=2ms:generational=1:markers=3:stacks=all:control=on:"
                    "trace=no:verify:log=a:stats=b:dump=c:events=d:store=e:store_limit=2G"));
    ck_assert(options.mode == GL_MODE_AUDIT && options.free == GL_FREE_QUARANTINE);
    ck_assert(options.barrier == GL_BARRIER_UFFD && options.stacks == GL_STACKS_ALL);
    ck_assert_uint_eq(options.growth_percent, 25);
    ck_assert_uint_eq(options.min_heap_bytes, 3 * GL_MIB);
    ck_assert_uint_eq(options.limit_bytes, GL_LIMIT_CGROUP);
    ck_assert_uint_eq(options.period_ns, GL_OFF);
    ck_assert_uint_eq(options.pause_ns, 2 * GL_MS);
    ck_assert_uint_eq(options.markers, 3);
    ck_assert(options.generational && options.control && !options.trace && options.verify);
    ck_assert_str_eq(options.log, "a");
    ck_assert_str_eq(options.stats, "b");
    ck_assert_str_eq(options.dump, "c");
    ck_assert_str_eq(options.events, "d");
    ck_assert_str_eq(options.store, "e");
    ck_assert_uint_eq(options.store_limit_bytes, 2048 * GL_MIB);
}
END_TEST

struct quantity {
    const char *setting;
    uint64_t value;
};

static const struct quantity sizes[] = {
    {"min_heap=0", 0},
    {"min_heap=4096", 4096},
    {"min_heap=512M", 512 * GL_MIB},
    {"min_heap=512MiB", 512 * GL_MIB},
    {"min_heap=512 mb", 512 * GL_MIB},
    {"min-heap=1.5g", 1536 * GL_MIB},
    {"min_heap=.5k", 512},
    {"min_heap=2m", 2 * GL_MIB},
    {"min_heap=128T", UINT64_C(1) << 47},
};

START_TEST(sizes_read_as_typed)
{
    ck_assert_msg(parse(sizes[_i].setting), "%s", error);
    ck_assert_uint_eq(options.min_heap_bytes, sizes[_i].value);
}
END_TEST

static const struct quantity times[] = {
    {"period=2m", 120 * GL_SECOND},    {"period=30", 30 * GL_SECOND},
    {"period=1500us", 1500 * GL_US},   {"period=1500\u00b5s", 1500 * GL_US},
    {"period=0.25S", 250 * GL_MS},     {"period=1h30m", 5400 * GL_SECOND},
    {"period=5 min", 300 * GL_SECOND}, {"period=1.000000001s", GL_SECOND + 1},
};

START_TEST(times_read_as_typed)
{
    ck_assert_msg(parse(times[_i].setting), "%s", error);
    ck_assert_uint_eq(options.period_ns, times[_i].value);
}
END_TEST

static const char *const bad_settings[] = {
    "mode=fast",
    "mode=",
    "mode",
    "mode=collect,report",
    "growth=-1",
    "growth=1.5",
    "growth=10001",
    "growth=10 20",
    "min_heap=M",
    "min_heap=1.5",
    "min_heap=8X",
    "min_heap=1M1K",
    "min_heap=1.M",
    "min_heap=129T",
    "min_heap=18446744073709551617",
    "min_heap=16777216T",
    "limit=0",
    "limit=18446744073709551615",
    "period=0",
    "period=1m30",
    "pause=500",
    "pause=0us",
    "pause=1..2ms",
    "pause=200000d200000d",
    "markers=0",
    "markers=65",
    "markers=2k",
    "verify=2",
    "stats",
};

START_TEST(a_bad_value_names_its_key_and_changes_nothing)
{
    const char *setting = bad_settings[_i];
    ck_assert_msg(!parse(setting), "%s was accepted", setting);
    const struct gl_option *option = gl_option_find(setting, strcspn(setting, "="));
    char values[256];
    gl_option_describe_values(option, values, sizeof(values));
    ck_assert_ptr_nonnull(strstr(error, option->key));
    ck_assert_ptr_nonnull(strstr(error, values));
    struct gl_options defaults;
    gl_options_default(&defaults);
    ck_assert(same_bytes(&options, &defaults, sizeof(options)));
}
END_TEST

START_TEST(good_settings_survive_bad_ones)
{
    ck_assert(!parse("trace=1:colour=red:mode=x:growth=7"));
    ck_assert(options.trace && options.growth_percent == 7);
    ck_assert_ptr_nonnull(strstr(error, "unknown option 'colour'; the options are mode, store"));
    ck_assert_ptr_null(strstr(error, "bad value"));
}
END_TEST

START_TEST(saved_files_read_like_clean_text)
{
    ck_assert(
        parse("\xef\xbb\xbfmode = Report \r\n\r\n::\tgrowth=9:growth=OFF\r\nlog=my file\r\n"));
    ck_assert(options.mode == GL_MODE_REPORT && options.growth_percent == GL_OFF);
    ck_assert_str_eq(options.log, "my file");
}
END_TEST

START_TEST(file_names_are_escaped_and_bounded)
{
    ck_assert(parse("log=a\\:b=c\\\\:stats=x:stats=none"));
    ck_assert_str_eq(options.log, "a:b=c\\");
    ck_assert_str_eq(options.stats, "");

    char setting[GL_PATH_MAX + 8];
    snprintf(setting, sizeof(setting), "log=%0*d", GL_PATH_MAX - 1, 0);
    ck_assert(parse(setting));
    ck_assert_uint_eq(strlen(options.log), GL_PATH_MAX - 1);
    snprintf(setting, sizeof(setting), "log=%0*d", GL_PATH_MAX, 0);
    ck_assert(!parse(setting));
}
END_TEST

static const struct {
    const char *pattern, *program;
    bool descendant;
    const char *path;
} expansions[] = {
    {"out", "jq", false, "out"},
    {"out", "jq", true, "out.120"},
    {"%e-%p.json", "jq", true, "jq-120.json"},
    {"%e", "jq", true, "jq.120"},
    {"%%p%x%", "jq", true, "%p%x%.120"},
    {"d/%e", "../x", false, "d/.._x"},
    {"d/%e/f", "..", false, "d/__/f"},
};

START_TEST(patterns_expand_or_do_not_fit)
{
    const char *expected = expansions[_i].path;
    char path[64];
    for (size_t size = 0; size <= strlen(expected) + 1; size++) {
        bool fits = gl_options_expand_path(expansions[_i].pattern, 120, expansions[_i].program,
                                           expansions[_i].descendant, path, size);
        ck_assert(fits == (size > strlen(expected)));
    }
    ck_assert_str_eq(path, expected);
}
END_TEST

START_TEST(barrier_names_parse_back)
{
    char setting[32];
    snprintf(setting, sizeof(setting), "barrier=%s", gl_barrier_name((enum gl_barrier_kind)_i));
    ck_assert(parse(setting));
    ck_assert_int_eq(options.barrier, _i);
}
END_TEST

static size_t below(unsigned *seed, size_t bound)
{
    return (size_t)rand_r(seed) % bound;
}

static void make_garbage(unsigned *seed, char *text, size_t size)
{
    static const char *const pieces[] = {
        "=", ":",  "\\", "\n", " ",   ".", "0",   "1",    "64",   "99999999999", "%",
        "M", "us", "h",  "-",  "off", "s", "MiB", "auto", "\xff", "\x1b",        "none",
    };
    size_t keys = 1, length = 0;
    while (gl_option_table[keys].key != NULL)
        keys++;
    for (size_t count = 1 + below(seed, 4); count > 0; count--) {
        length += (size_t)snprintf(text + length, size - length,
                                   ":%s=", gl_option_table[below(seed, keys)].key);
        for (size_t more = below(seed, 4); more > 0; more--)
            length += (size_t)snprintf(text + length, size - length, "%s",
                                       pieces[below(seed, GL_COUNT(pieces))]);
    }
    if (below(seed, 4) == 0)
        text[below(seed, length)] = (char)below(seed, 256);
}

static bool is_in_range(const struct gl_option *option)
{
    const void *field = (const char *)&options + option->offset;
    if (option->kind == GL_OPTION_PATH || option->kind == GL_OPTION_DIRECTORY)
        return memchr(field, '\0', GL_PATH_MAX) != NULL;
    uint64_t value = option->kind == GL_OPTION_CHOICE   ? *(const unsigned *)field
                     : option->kind == GL_OPTION_SWITCH ? *(const unsigned char *)field
                                                        : *(const uint64_t *)field;
    for (const struct gl_option_word *word = option->words; word->text != NULL; word++)
        if (word->value == value)
            return true;
    return value >= option->least && value <= option->most;
}

static bool is_printable(const char *text)
{
    while (*text >= ' ' && *text <= '~')
        text++;
    return *text == '\0';
}

/* The text and the message get exact allocations, so that ASan sees one byte too many. */
START_TEST(any_text_leaves_valid_options)
{
    unsigned seed = (unsigned)_i;
    size_t accepted = 0;
    for (int round = 0; round < 10000; round++) {
        char garbage[512];
        make_garbage(&seed, garbage, sizeof(garbage));
        char *text = strdup(garbage);
        size_t size = 2 + below(&seed, 200);
        char *message = malloc(size);
        gl_options_default(&options);
        errno = EDOM;
        bool good = gl_options_parse(&options, text, message, size);
        bool sound = errno == EDOM && good == (*message == '\0') && is_printable(message);
        for (const struct gl_option *option = gl_option_table; option->key != NULL; option++)
            sound &= is_in_range(option);
        if (!sound)
            ck_abort_msg("seed %d, round %d: %s", _i, round, text);
        accepted += good;
        free(message);
        free(text);
    }
    ck_assert_uint_gt(accepted, 100);
}
END_TEST

START_TEST(fractions_match_wide_arithmetic)
{
    unsigned seed = 1;
    for (int round = 0; round < 10000; round++) {
        size_t whole = below(&seed, 100000), millionths = below(&seed, 1000000);
        size_t unit = below(&seed, 4);
        char text[32];
        snprintf(text, sizeof(text), "%zu.%06zu%c", whole, millionths, "KMGT"[unit]);
        unsigned __int128 exact = (unsigned __int128)(whole * 1000000 + millionths)
                                  << 10 * (unit + 1);
        uint64_t bytes = 0;
        if (!gl_parse_size(text, &bytes) || bytes != exact / 1000000)
            ck_abort_msg("%s was read as %" PRIu64, text, bytes);
    }
}
END_TEST

int main(void)
{
    TCase *tests = tcase_create("options");
    tcase_add_test(tests, defaults_are_the_documented_ones);
    tcase_add_test(tests, every_key_sets_its_own_field);
    tcase_add_loop_test(tests, sizes_read_as_typed, 0, GL_COUNT(sizes));
    tcase_add_loop_test(tests, times_read_as_typed, 0, GL_COUNT(times));
    tcase_add_loop_test(tests, a_bad_value_names_its_key_and_changes_nothing, 0,
                        GL_COUNT(bad_settings));
    tcase_add_test(tests, good_settings_survive_bad_ones);
    tcase_add_test(tests, saved_files_read_like_clean_text);
    tcase_add_test(tests, file_names_are_escaped_and_bounded);
    tcase_add_loop_test(tests, patterns_expand_or_do_not_fit, 0, GL_COUNT(expansions));
    tcase_add_loop_test(tests, barrier_names_parse_back, 0, GL_BARRIER_AUTO + 1);
    tcase_add_loop_test(tests, any_text_leaves_valid_options, 1, 5);
    tcase_add_test(tests, fractions_match_wide_arithmetic);
    Suite *suite = suite_create("options");
    suite_add_tcase(suite, tests);
    SRunner *runner = srunner_create(suite);
    srunner_run_all(runner, CK_ENV);
    int failures = srunner_ntests_failed(runner);
    srunner_free(runner);
    return failures == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
