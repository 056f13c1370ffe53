/* Which tagged words keep a large block, by what lies round them. */
#include "tests/unit/support/bare_heap.h"

enum { WORDS = 3 * GL_PAGE / 8 - 1 };
#define DEEP (GL_SMALL_LIMIT + 1000)

enum filling { BYTES, DOUBLES, RECORDS, TEXT, PATTERN, ZEROES };

static uint64_t random_double(void)
{
    double value = (double)(random_word() >> 11) / 9e15;
    uint64_t word;
    memcpy(&word, &value, sizeof word);
    return word;
}

static uint64_t *filled_block(enum filling filling)
{
    uint64_t *words = (uint64_t *)allocate(8 * (size_t)WORDS);
    for (size_t i = 0; i < WORDS; i++) {
        const uint64_t choices[] = {
            [BYTES] = random_word(),
            [DOUBLES] = random_double(),
            [RECORDS] = i % 2 ? random_double() : i,
            [TEXT] = (random_word() & gl_bytes_of(0x0f)) | gl_bytes_of(0x60),
            [PATTERN] = gl_bytes_of(0xa5),
            [ZEROES] = 0,
        };
        words[i] = choices[filling];
    }
    return words;
}

static const struct trial {
    size_t index, depth;
    uint64_t tag;
    enum filling filling;
    bool kept_if_exact, kept_if_forgiving;
} trials[] = {
    {100, DEEP, 0x1234, BYTES, false, false},
    {100, DEEP, 0x3fe1, DOUBLES, false, false},
    {511, DEEP, 0x1234, BYTES, true, false},
    {512, DEEP, 0x1234, BYTES, true, false},
    {101, DEEP, 0x3fe1, RECORDS, true, false},
    {0, DEEP, 0x1234, BYTES, true, false},
    {WORDS - 1, DEEP, 0x1234, BYTES, true, false},
    {100, DEEP, 0, BYTES, true, true},
    {100, DEEP, 0x7ff9, DOUBLES, true, true},
    {100, DEEP, 0xfffc, DOUBLES, true, true},
    {100, GL_SMALL_LIMIT - 16, 0x1234, BYTES, true, true},
    {100, (size_t)-8, 0x1234, BYTES, true, true},
    {100, DEEP, 0x1234, TEXT, true, true},
    {100, DEEP, 0x1234, PATTERN, true, true},
    {100, DEEP, 0x1234, ZEROES, true, true},
};

static bool keeps(uint64_t *words, uintptr_t block)
{
    collect(GL_MODE_COLLECT, &(uintptr_t){(uintptr_t)words}, 1);
    return is_allocated(block);
}

START_TEST(only_a_deep_tagged_word_amid_noise_is_passed_over)
{
    const struct trial *trial = &trials[_i / 2];
    heap.forgiving = _i % 2;
    seed_random(_i);
    uint64_t *words = filled_block(trial->filling);
    allocate(GL_MIB - 1); /* a word just before the block points deep into this one */
    uintptr_t block = allocate(GL_MIB);
    words[trial->index] = (block + trial->depth) | trial->tag << 48;
    ck_assert(keeps(words, block) ==
              (heap.forgiving ? trial->kept_if_forgiving : trial->kept_if_exact));
}
END_TEST

START_TEST(tagged_neighbours_vouch_for_each_other)
{
    heap.forgiving = _i;
    uint64_t *words = filled_block(BYTES);
    uintptr_t block = allocate(GL_MIB);
    words[100] = words[106] = (block + DEEP) | UINT64_C(0x1234) << 48;
    ck_assert(keeps(words, block));
}
END_TEST

START_TEST(noise_blacklists_nothing)
{
    uint64_t *words = filled_block(_i ? BYTES : ZEROES);
    uintptr_t block = allocate(GL_MIB);
    release(block);
    words[100] = (block + DEEP) | UINT64_C(0x1234) << 48;
    keeps(words, block);
    gl_chunks_renew_blacklist(&heap.chunks);
    ck_assert((allocate(GL_MIB) == block) == _i);
}
END_TEST

int main(void)
{
    TCase *cases = tcase_create("noise");
    tcase_add_checked_fixture(cases, set_up_heap, NULL);
    tcase_add_loop_test(cases, only_a_deep_tagged_word_amid_noise_is_passed_over, 0,
                        2 * GL_COUNT(trials));
    tcase_add_loop_test(cases, tagged_neighbours_vouch_for_each_other, 0, 2);
    tcase_add_loop_test(cases, noise_blacklists_nothing, 0, 2);
    return run_cases("noise", cases);
}
