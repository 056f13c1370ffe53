/* A random program runs between the marker's steps. It keeps a shadow of its own object graph, from
 * which a plain search tells what is reachable, and notes the pages that it writes, as a barrier
 * would. */
#include "tests/unit/support/bare_heap.h"

enum { OBJECTS = 4000, ROOTS = 64, FIELDS = 4, CELL = 16, MOST_PAGES = 1 << 18 };

/* CELL bytes that hold one pointer, at any offset. */
struct field {
    uintptr_t cell;
    struct object *target;
    unsigned life; /* the target's; if it has moved on, the pointer dangles */
    uint8_t contents[CELL];
};

static struct object {
    uintptr_t block; /* 0 when unused */
    size_t size, field_count;
    unsigned life;
    bool reachable;
    struct field fields[FIELDS];
} objects[OBJECTS];

static struct field roots[ROOTS];
static _Alignas(8) uint8_t root_cells[ROOTS][CELL];
static bool dirty[MOST_PAGES];

/* ---- The program ---- */

static struct object *target_of(const struct field *field)
{
    return field->target && field->target->life == field->life ? field->target : NULL;
}

static void store(struct field *field, struct object *target, uint64_t word, size_t offset)
{
    field->target = target;
    field->life = target ? target->life : 0;
    memset(field->contents, 0, CELL);
    memcpy(field->contents + offset, &word, 8);
    for (size_t i = 0; i < CELL; i++) {
        uint8_t *byte = (uint8_t *)field->cell + i;
        if (*byte != field->contents[i] || (target && i - offset < 8)) {
            *byte = field->contents[i];
            size_t page = ((uintptr_t)byte - heap.chunks.space.base) / GL_PAGE;
            if (page < MOST_PAGES)
                dirty[page] = true;
        }
    }
}

/* In any of the forms that count as a pointer. */
static void link_to(struct field *field, struct object *target)
{
    if (!target) {
        store(field, NULL, 0, 0);
        return;
    }
    const uintptr_t block = target->block;
    const uintptr_t addresses[] = {block, block + random_below(target->size), block + target->size,
                                   block - 1 - random_below(GL_REACH_BACK)};
    uint64_t address = addresses[random_below(GL_COUNT(addresses))];
    const uint64_t words[] = {address, address | random_word() << 48,
                              gl_cpu_scramble(address, gl_cpu_pointer_guard())};
    size_t form = random_below(GL_COUNT(words));
    store(field, target, words[form], form ? 0 : random_below(9));
}

/* The program can only use what it finds from its roots. */
static struct field *random_field(size_t depth)
{
    struct field *field = &roots[random_below(ROOTS)];
    for (struct object *object; depth && (object = target_of(field)); depth--)
        field = &object->fields[random_below(object->field_count)];
    return field;
}

static struct object *create(void)
{
    struct object *object = &objects[random_below(OBJECTS)];
    if (object->block)
        return NULL;
    object->size = CELL + random_size(random_below(8) ? 8 : 18);
    if (random_below(2000) == 0)
        object->size += 4 * GL_MIB; /* scanned only where it was touched */
    object->block = allocate(object->size);
    require(object->block && heap.chunks.extent <= MOST_PAGES * GL_PAGE);
    object->field_count = gl_min(object->size / CELL, FIELDS);
    size_t share = object->size / object->field_count / 8 * 8;
    for (size_t i = 0; i < object->field_count; i++) {
        /* Across a page border if there is one, else as far back as it goes. */
        uintptr_t first = object->block + i * share, last = first + share - CELL;
        uintptr_t across = gl_align_down(last + 8, GL_PAGE) - 8;
        object->fields[i] = (struct field){.cell = across >= first ? across : last};
    }
    return object;
}

static void forget(struct object *object)
{
    object->block = 0;
    object->life++;
}

static void run_program(size_t operations)
{
    while (operations--) {
        struct field *from = random_field(1 + random_below(12)), *to = random_field(20);
        struct object *object = target_of(from);
        size_t choice = random_below(100);
        if (choice < 55) {
            link_to(to, create());
        } else if (choice < 62) {
            link_to(to, object);
        } else if (choice < 92) { /* hides an object from a marker that has passed `to` */
            link_to(from, NULL);
            link_to(to, object);
        } else if (choice < 96) {
            link_to(from, NULL);
        } else if (object) {
            release(object->block);
            forget(object);
        }
    }
}

/* ---- The oracle ---- */

/* Calls `visit` on every reachable field, and returns the number of reachable objects. */
static size_t search(void (*visit)(struct field *))
{
    static struct field *pending[ROOTS + OBJECTS * FIELDS];
    size_t count = 0, reached = 0;
    for (size_t i = 0; i < OBJECTS; i++)
        objects[i].reachable = false;
    for (size_t i = 0; i < ROOTS; i++)
        pending[count++] = &roots[i];
    while (count) {
        struct field *field = pending[--count];
        visit(field);
        struct object *object = target_of(field);
        if (!object || object->reachable)
            continue;
        object->reachable = true;
        reached++;
        for (size_t i = 0; i < object->field_count; i++)
            pending[count++] = &object->fields[i];
    }
    return reached;
}

static void require_intact(struct field *field)
{
    require(memcmp((const void *)field->cell, field->contents, CELL) == 0);
    require(!target_of(field) || is_allocated(field->target->block));
}

/* Leaves nothing that could keep a neighbour, or the next block at a freed address. */
static void make_exact(struct field *field)
{
    struct object *target = target_of(field);
    store(field, target, target ? target->block : 0, 0);
}

/* ---- The collector ---- */

/* Takes about one dirty page in `one_in`, and queues them singly or in runs. */
static void harvest(size_t one_in)
{
    size_t pages = heap.chunks.extent / GL_PAGE;
    for (bool *page = dirty; (page = memchr(page, true, pages - (size_t)(page - dirty))); page++) {
        if (random_below(one_in))
            continue;
        uintptr_t start = heap.chunks.space.base + (size_t)(page - dirty) * GL_PAGE;
        size_t count = gl_min(random_below(2) ? 1 : random_size(5), pages - (size_t)(page - dirty));
        memset(page, false, count);
        gl_marker_dirty(marking.leader, (struct gl_range){start, start + count * GL_PAGE});
    }
}

static void queue_roots(void)
{
    gl_marker_root(marking.leader,
                   (struct gl_range){(uintptr_t)root_cells, (uintptr_t)(root_cells + ROOTS)});
}

static bool run_a_little(void *context)
{
    (void)context;
    run_program(random_below(20));
    return random_below(50) != 0;
}

static void mark_beside_program(void)
{
    for (int step = 0; step < 300; step++) {
        if (marking.helper_count && step % 30 == 0)
            gl_marking_drain(&marking, 1 + marking.helper_count, run_a_little, NULL);
        else
            gl_marker_step(marking.leader, random_size(12));
        run_program(random_below(4));
        if (random_below(40) == 0)
            harvest(3);
    }
}

/* Returns the number of objects that are left. */
static size_t run_cycle(bool minor, bool concurrent)
{
    begin_marking(minor);
    if (!minor)
        memset(dirty, false, sizeof dirty);
    queue_roots();
    if (concurrent)
        mark_beside_program();
    harvest(1);
    queue_roots();
    reach_verdict();
    run_program(concurrent ? 200 : 0);
    size_t reclaimed = sweep_with((struct gl_sweep){0}).reclaimed_blocks, left = 0;

    search(require_intact);
    for (struct object *object = objects; object < objects + OBJECTS; object++) {
        if (object->block && !is_allocated(object->block)) {
            forget(object);
            reclaimed--;
        }
        left += object->block != 0;
    }
    require(reclaimed == 0);
    return left;
}

static void run_model(int seed, bool generational)
{
    seed_random(seed);
    for (size_t i = 0; i < ROOTS; i++)
        roots[i].cell = (uintptr_t)root_cells[i];
    run_program(3000);
    for (int cycle = 0; cycle < 20; cycle++) {
        run_cycle(generational && cycle % 8, true);
        run_program(random_below(500));
    }
    size_t reachable = search(make_exact);
    ck_assert_uint_gt(reachable, ROOTS);
    ck_assert_uint_eq(run_cycle(false, false), reachable);
}

START_TEST(major_cycles_keep_what_is_reachable_and_in_the_end_nothing_else)
{
    run_model(_i, false);
}
END_TEST

START_TEST(so_do_minor_cycles)
{
    run_model(100 + _i, true);
}
END_TEST

START_TEST(so_do_helpers_that_mark_while_the_program_writes)
{
    gl_marking_start_helpers(&marking, 3);
    ck_assert_uint_eq(marking.helper_count, 2);
    run_model(200 + _i, _i % 2);
    gl_marking_end_helpers(&marking);
}
END_TEST

int main(void)
{
    TCase *cases = tcase_create("model");
    tcase_add_checked_fixture(cases, set_up_heap, NULL);
    tcase_add_loop_test(cases, major_cycles_keep_what_is_reachable_and_in_the_end_nothing_else, 0,
                        12);
    tcase_add_loop_test(cases, so_do_minor_cycles, 0, 12);
    tcase_add_loop_test(cases, so_do_helpers_that_mark_while_the_program_writes, 0, 6);
    return run_cases("model", cases);
}
