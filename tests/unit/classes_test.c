#include "scan/heap/span.h"
#include "tests/unit/support/harness.h"

static struct gl_class classes[GL_CLASS_COUNT];

static size_t span_bytes(const struct gl_class *class)
{
    return gl_align_up((size_t) class->size * class->slots, GL_CHUNK);
}

START_TEST(a_request_gets_the_smallest_slot_with_a_byte_to_spare)
{
    for (size_t request = 0; request < GL_SMALL_LIMIT; request++) {
        unsigned class = gl_class_of(request);
        require(class > GL_CLASS_NONE && class < GL_CLASS_LARGE);
        require(classes[class].size > request && classes[class - 1].size <= request);
        require(classes[class].size - request <= gl_max(GL_MIN_ALIGNMENT, request / 8));
    }
    ck_assert_uint_eq(gl_class_of(GL_SMALL_LIMIT), GL_CLASS_LARGE);
    ck_assert_uint_eq(gl_class_of(SIZE_MAX), GL_CLASS_LARGE);
}
END_TEST

START_TEST(spans_are_nearly_full_and_their_tables_cover_the_slack)
{
    for (const struct gl_class *class = &classes[1]; class < &classes[GL_CLASS_LARGE]; class ++) {
        size_t bytes = span_bytes(class);
        require(class->size % GL_MIN_ALIGNMENT == 0);
        require((size_t) class->slots * class->size >= bytes - bytes / 8);
        /* free reads the state of an address in the slack before it rejects it. */
        require(class->table_bytes % 8 == 0 && class->table_bytes > (bytes - 1) / class->size);
    }
}
END_TEST

START_TEST(the_reciprocal_divides_exactly_at_every_offset)
{
    for (const struct gl_class *class = &classes[1]; class < &classes[GL_CLASS_LARGE]; class ++) {
        for (size_t offset = 0; offset < span_bytes(class); offset++) {
            uint64_t scaled = offset * class->reciprocal, index = scaled >> GL_RECIPROCAL_SHIFT;
            size_t inside = offset - index * class->size;
            require(inside < class->size);
            require((scaled - (index << GL_RECIPROCAL_SHIFT) < class->reciprocal) == (inside == 0));
        }
    }
}
END_TEST

START_TEST(an_aligned_class_fits_and_is_aligned)
{
    for (size_t alignment = 1; alignment <= GL_CHUNK; alignment *= 2) {
        for (size_t request = 0; request < GL_SMALL_LIMIT; request += 1 + request / 50) {
            size_t size = classes[gl_class_of_aligned(classes, request, alignment)].size;
            require(size > request && size % alignment == 0);
            require(size <= 2 * gl_max(gl_max(request, alignment), GL_MIN_ALIGNMENT));
        }
    }
    ck_assert_uint_eq(gl_class_of_aligned(classes, 1, 2 * GL_CHUNK), GL_CLASS_LARGE);
}
END_TEST

START_TEST(byte_sets_match_a_loop_over_the_bytes)
{
    for (int round = 0; round < 100000; round++) {
        uint8_t value = (uint8_t)random_word(), flag = (uint8_t)(1U << random_below(8));
        uint64_t word = 0, equal = 0, flagged = 0;
        for (unsigned shift = 0; shift < 64; shift += 8) {
            /* Near misses, since a carry or a borrow would turn those into hits. */
            uint64_t byte = value ^ (1U << random_below(12) & 0xff);
            word |= byte << shift;
            equal |= (uint64_t)(byte == value) << shift;
            flagged |= (uint64_t)((byte & flag) != 0) << shift;
        }
        require(gl_bytes_equal(word, value) == equal && gl_bytes_with(word, flag) == flagged);
        require(gl_bytes_count(equal) == (size_t)__builtin_popcountl(equal));
    }
}
END_TEST

int main(void)
{
    gl_classes_init(classes);
    TCase *cases = tcase_create("classes");
    tcase_add_test(cases, a_request_gets_the_smallest_slot_with_a_byte_to_spare);
    tcase_add_test(cases, spans_are_nearly_full_and_their_tables_cover_the_slack);
    tcase_add_test(cases, the_reciprocal_divides_exactly_at_every_offset);
    tcase_add_test(cases, an_aligned_class_fits_and_is_aligned);
    tcase_add_test(cases, byte_sets_match_a_loop_over_the_bytes);
    return run_cases("classes", cases);
}
