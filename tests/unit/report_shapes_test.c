/* Telling what a block is from its first bytes. */
#include "scan/report/shapes.h"
#include "scan/report/writer.h"
#include "tests/unit/support/harness.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* A module with one class, as the C++ ABI lays it out. */
static struct module {
    struct vtable {
        uintptr_t offset_to_top;
        const void *type, *first_function;
    } of_class, of_type_info, of_impostor;
    struct type_info {
        const void *vtable;
        const char *name;
    } class, type_info, impostor;
    char class_name[16], type_info_name[40], secret[16], globals[1 << 17];
} module = {
    {0, &module.class, NULL},
    {0, &module.type_info, NULL},
    {0, &module.impostor, NULL},
    {&module.of_type_info.first_function, module.class_name},
    {&module.of_type_info.first_function, module.type_info_name},
    {&module.of_class.first_function, module.secret},
    "7Session",
    "N10__cxxabiv117__class_type_infoE",
    "password",
    "",
};

static struct gl_shapes shapes;

static size_t read_module(void *unused, void *to, uintptr_t from, size_t size)
{
    (void)unused;
    size = gl_min(size, (uintptr_t)(&module + 1) - from);
    memcpy(to, (const void *)from, size);
    return size;
}

static void set_up(void)
{
    shapes = (struct gl_shapes){.read = read_module};
    gl_shapes_add_module(&shapes, gl_range_at((uintptr_t)&module, sizeof module));
    gl_shapes_add_module(&shapes, gl_range_at(GL_MIB, GL_PAGE));
}

static uint32_t pointing(size_t word, const void *target)
{
    const void *block[16] = {0};
    block[word] = target;
    return gl_shapes_infer(&shapes, block, sizeof block);
}

static uint32_t holding(const char *text)
{
    char block[128] = {0};
    memcpy(block, text, strlen(text) + 1);
    return gl_shapes_infer(&shapes, block, sizeof block);
}

static bool stream_has(uint32_t shape, const char *text)
{
    char stream[1024];
    int fd = memfd_create("stream", 0);
    struct gl_writer *writer = gl_writer_open(fd, NULL);
    gl_shapes_write(&shapes, writer, shape);
    ck_assert(gl_writer_close(writer));
    ssize_t size = pread(fd, stream, sizeof stream, 0);
    ck_assert_int_gt(size, 0);
    return memmem(stream, (size_t)size, text, strlen(text)) != NULL;
}

START_TEST(only_a_true_type_name_is_sent)
{
    uint32_t object = pointing(0, &module.of_class.first_function);
    ck_assert(stream_has(gl_shapes_held(&shapes, holding("confidential"), object), "7Session"));
    ck_assert(!stream_has(holding("confidential"), "confid"));
    ck_assert(!stream_has(pointing(0, &module.of_impostor.first_function), "password"));
}
END_TEST

START_TEST(early_pointers_into_modules_tell)
{
    ck_assert(gl_shape_is_telling(pointing(7, module.globals)));
    ck_assert_uint_eq(pointing(1, module.globals), pointing(7, module.globals));
    ck_assert_uint_ne(pointing(1, module.globals), pointing(1, module.globals + 1));
    ck_assert_uint_eq(pointing(8, module.globals), holding(""));
    ck_assert_uint_eq(pointing(1, &module + 1), holding(""));
    ck_assert(!gl_shape_is_telling(holding("")) && gl_is_shape(holding("")));
}
END_TEST

START_TEST(numbers_and_addresses_are_no_text)
{
    uint32_t plain = holding(""), text = holding("hello, world\n");
    ck_assert_uint_ne(text, plain);
    ck_assert_uint_eq(holding("gr\xc3\xbc\xc3\x9f dich"), text);
    ck_assert_uint_eq(holding("gr\xc3 dich"), plain);
    ck_assert_uint_eq(holding("abcd"), plain);
    ck_assert_uint_eq(holding("PAAAUU"), plain); /* 0x555541414150 */
}
END_TEST

START_TEST(ids_do_not_depend_on_the_order)
{
    uint32_t text = holding("hello"), global = pointing(1, module.globals);
    uint32_t held = gl_shapes_held(&shapes, text, global);
    set_up();
    pointing(1, module.secret);
    ck_assert_uint_eq(pointing(1, module.globals), global);
    ck_assert_uint_eq(gl_shapes_held(&shapes, holding("other"), global), held);
}
END_TEST

START_TEST(a_counter_leaves_room_for_classes)
{
    for (size_t i = 0; i < sizeof module.globals; i++)
        require(pointing(1, module.globals + i) != GL_NO_STACK);
    ck_assert_uint_lt(shapes.by_id.count, sizeof module.globals / 2);
    ck_assert(stream_has(pointing(0, &module.of_class.first_function), "7Session"));
}
END_TEST

int main(void)
{
    TCase *tests = tcase_create("shapes");
    tcase_add_checked_fixture(tests, set_up, NULL);
    tcase_add_test(tests, only_a_true_type_name_is_sent);
    tcase_add_test(tests, early_pointers_into_modules_tell);
    tcase_add_test(tests, numbers_and_addresses_are_no_text);
    tcase_add_test(tests, ids_do_not_depend_on_the_order);
    tcase_add_test(tests, a_counter_leaves_room_for_classes);
    return run_cases("report", tests);
}
