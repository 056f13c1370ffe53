#include "scan/report/shapes.h"

#include "scan/report/writer.h"

#include <string.h>

/* Counters pass through the addresses of a program that is not position-independent, and each value
 * would make a shape. Past the first limit only classes and sizes are told apart. */
enum { DETAILED_SHAPES_MAX = 1 << 15, SHAPES_MAX = 1 << 16 };
enum { LARGEST_EXACT_SIZE = 8192, SHORTEST_TEXT = 5, TEXT_PREFIX = 32 };
enum { FORM_BITS = 3, HELD_FORM = GL_SHAPE_OBJECT + 1 };

struct shape {
    struct gl_key id;
    struct gl_raw_shape raw;
    uintptr_t type_name;
    uint32_t example; /* a block's id, plus 1 */
    bool written;
};

void gl_shapes_add_module(struct gl_shapes *shapes, struct gl_range range)
{
    if (!gl_vector_push(&shapes->modules, sizeof range)) {
        shapes->failed = true;
        return;
    }
    struct gl_range *all = shapes->modules.items;
    size_t place = shapes->modules.count - 1;
    for (; place > 0 && all[place - 1].start > range.start; place--)
        all[place] = all[place - 1];
    all[place] = range;
}

GL_INLINE bool is_in_module(const struct gl_shapes *shapes, uint64_t word)
{
    const struct gl_range *first = shapes->modules.items;
    size_t count = shapes->modules.count;
    if (count == 0 || word < first->start || word >= first[count - 1].end)
        return false;
    for (; count > 1; count -= count / 2)
        first += first[count / 2].start <= word ? count / 2 : 0;
    return word < first->end;
}

/* ---- The Itanium C++ ABI. A vtable follows the offset to the top of the object and a pointer to
 * its type_info, which is itself an object whose first member is the mangled name. ---- */

struct vtable_head {
    uint64_t offset_to_top, type_info, first_function;
};

static bool read_constant(const struct gl_shapes *shapes, void *to, uintptr_t from, size_t size)
{
    return from % 8 == 0 && is_in_module(shapes, from) &&
           shapes->read(shapes->source, to, from, size) == size;
}

static bool read_vtable(const struct gl_shapes *shapes, uintptr_t vtable, struct vtable_head *head)
{
    return read_constant(shapes, head, vtable - offsetof(struct vtable_head, first_function),
                         sizeof *head) &&
           head->offset_to_top == 0;
}

/* Only a true type_info counts: anything else might lead to the program's data. */
static uintptr_t type_name_of(const struct gl_shapes *shapes, uintptr_t vtable)
{
    static const char abi_namespace[] = "N10__cxxabiv1";
    struct {
        uint64_t vtable, name;
    } type, type_of_type;
    struct vtable_head head;
    char prefix[sizeof abi_namespace - 1];
    if (!read_vtable(shapes, vtable, &head) ||
        !read_constant(shapes, &type, head.type_info, sizeof type) ||
        !read_vtable(shapes, type.vtable, &head) ||
        !read_constant(shapes, &type_of_type, head.type_info, sizeof type_of_type) ||
        shapes->read(shapes->source, prefix, type_of_type.name, sizeof prefix) != sizeof prefix)
        return 0;
    bool genuine = memcmp(prefix, abi_namespace, sizeof prefix) == 0;
    return genuine && is_in_module(shapes, type.name) ? type.name : 0;
}

/* ---- The table ---- */

static struct shape *shape_of(const struct gl_shapes *shapes, uint32_t id)
{
    return gl_table_find(&shapes->by_id, (struct gl_key){id, 0});
}

GL_INLINE struct gl_shape_key *recent_of(struct gl_shapes *shapes, struct gl_key key)
{
    return &shapes->recent[(gl_hash_mix(key.first + (key.second << 20)) >> 48) %
                           GL_COUNT(shapes->recent)];
}

GL_INLINE uint32_t find(struct gl_shapes *shapes, struct gl_key key)
{
    struct gl_shape_key *recent = recent_of(shapes, key);
    if (GL_LIKELY(recent->key.first == key.first && recent->key.second == key.second))
        return recent->id;
    const struct gl_shape_key *known = gl_table_find(&shapes->by_key, key);
    if (known)
        *recent = *known;
    return known ? known->id : GL_NO_STACK;
}

static uint32_t add(struct gl_shapes *shapes, struct gl_key key, struct shape shape)
{
    shapes->by_key.item_size = sizeof(struct gl_shape_key);
    shapes->by_id.item_size = sizeof shape;
    uint32_t bits = GL_SHAPE_BIT | (shape.raw.pointer ? GL_SHAPE_TELLING_BIT : 0), id;
    uint64_t hash = gl_hash_pair(key.first, key.second);
    do
        id = bits | (uint32_t)(hash++ % GL_SHAPE_TELLING_BIT);
    while (shape_of(shapes, id));
    shape.id = (struct gl_key){id, 0};
    struct shape *added = gl_table_add(&shapes->by_id, shape.id);
    struct gl_shape_key *entry = added ? gl_table_add(&shapes->by_key, key) : NULL;
    if (!entry) {
        shapes->failed = true;
        return GL_NO_STACK;
    }
    *added = shape;
    return entry->id = id;
}

GL_INLINE size_t shown_size(size_t size)
{
    return size <= LARGEST_EXACT_SIZE ? size : ((size_t)1 << (63 - __builtin_clzl(size))) + 1;
}

GL_INLINE struct gl_key key_of(enum gl_shape_form form, uintptr_t pointer, size_t size)
{
    return (struct gl_key){pointer << FORM_BITS | form, shown_size(size)};
}

/* Returns GL_NO_STACK if there are too many shapes. */
static uint32_t add_found(struct gl_shapes *shapes, enum gl_shape_form form, uintptr_t pointer,
                          size_t size)
{
    if (pointer && shapes->by_id.count >= SHAPES_MAX)
        return GL_NO_STACK;
    bool is_bound = size > LARGEST_EXACT_SIZE;
    struct shape shape = {.raw = {.pointer = pointer,
                                  .size = shown_size(size) - is_bound,
                                  .form = (uint8_t)form,
                                  .size_is_bound = is_bound}};
    if (form == GL_SHAPE_OBJECT)
        shape.type_name = type_name_of(shapes, pointer);
    if (pointer && !shape.type_name && shapes->by_id.count >= DETAILED_SHAPES_MAX)
        return GL_NO_STACK;
    return add(shapes, key_of(form, pointer, size), shape);
}

GL_INLINE uint32_t get(struct gl_shapes *shapes, enum gl_shape_form form, uintptr_t pointer,
                       size_t size)
{
    return find(shapes, key_of(form, pointer, size)) ?: add_found(shapes, form, pointer, size);
}

/* ---- Looking at a block ---- */

/* Of the printable character of UTF-8 at `text`, or 0. */
GL_INLINE size_t character_length(const uint8_t *text, size_t room)
{
    if (*text < 0x7f)
        return *text >= ' ' || *text == '\n' || *text == '\r' || *text == '\t';
    size_t length = *text < 0xc2 || *text > 0xf4 ? 0 : 2U + (*text >= 0xe0) + (*text >= 0xf0);
    for (size_t i = 1; i < gl_min(length, room); i++)
        if ((text[i] & 0xc0) != 0x80)
            return 0;
    return length;
}

GL_INLINE bool is_text(const uint8_t *bytes, uint64_t first_word, size_t size)
{
    /* The six bytes of an address are often printable by chance. */
    if (first_word >> 8 * (SHORTEST_TEXT - 1) == 0 ||
        (first_word >> 47 == 0 && first_word % 8 == 0 && first_word >> 40 != 0))
        return false;
    size_t length = 0, end = gl_min(size, TEXT_PREFIX);
    for (size_t step; length < end && bytes[length]; length += step)
        if (!(step = character_length(bytes + length, end - length)))
            return false;
    return length >= SHORTEST_TEXT;
}

uint32_t gl_shapes_infer(struct gl_shapes *shapes, const void *bytes, size_t size)
{
    enum gl_shape_form form = GL_SHAPE_PLAIN;
    for (size_t at = 0; at + 8 <= gl_min(size, GL_SHAPE_PREFIX); at += 8) {
        uint64_t word;
        memcpy(&word, (const char *)bytes + at, sizeof word);
        uint32_t id = GL_NO_STACK;
        if (!gl_is_heap_tag(word >> GL_TAG_SHIFT) && is_in_module(shapes, word))
            id = get(shapes, at == 0 ? GL_SHAPE_OBJECT : GL_SHAPE_POINTING, word, size);
        if (id != GL_NO_STACK)
            return id;
        if (at == 0 && is_text(bytes, word, size)) {
            form = GL_SHAPE_TEXT;
            break;
        }
    }
    return get(shapes, form, 0, size);
}

uint32_t gl_shapes_held(struct gl_shapes *shapes, uint32_t shape, uint32_t holder)
{
    struct gl_key key = {(uint64_t)shape << FORM_BITS | HELD_FORM, holder};
    uint32_t id = find(shapes, key);
    if (id != GL_NO_STACK || shapes->by_id.count >= DETAILED_SHAPES_MAX)
        return id ?: shape;
    struct shape held = {.raw = shape_of(shapes, shape)->raw};
    held.raw.holder = holder;
    return add(shapes, key, held) ?: shape;
}

void gl_shapes_offer_example(struct gl_shapes *shapes, uint32_t shape, uint32_t block)
{
    struct shape *known = shape_of(shapes, shape);
    if (known->example == 0)
        known->example = block + 1;
}

/* ---- Writing ---- */

static void write_shape(const struct gl_shapes *shapes, struct gl_writer *writer,
                        struct shape *shape)
{
    if (shape->written)
        return;
    shape->written = true;
    struct {
        struct gl_raw_shape raw;
        char text[GL_SHAPE_TYPE_MAX + GL_SHAPE_CONTENTS_MAX];
    } tail = {.raw = shape->raw};
    size_t size = 0;
    if (shape->type_name)
        size = strnlen(tail.text, shapes->read(shapes->source, tail.text, shape->type_name,
                                               GL_SHAPE_TYPE_MAX));
    tail.raw.type_size = (uint16_t)size;
    if (shape->example)
        size += shapes->read_block(shapes->source, tail.text + size, shape->example - 1,
                                   gl_min(shape->raw.size, GL_SHAPE_CONTENTS_MAX));
    struct gl_raw_stack stack = {
        .id = (uint32_t)shape->id.first, .generation = GL_STILL_LOADED, .flags = GL_STACK_INFERRED};
    gl_writer_record(writer, GL_RECORD_STACK, &stack, sizeof stack, &tail, sizeof tail.raw + size);
}

void gl_shapes_write(struct gl_shapes *shapes, struct gl_writer *writer, uint32_t shape)
{
    struct shape *known = shape_of(shapes, shape);
    write_shape(shapes, writer, known);
    if (known->raw.holder != GL_NO_STACK)
        write_shape(shapes, writer, shape_of(shapes, known->raw.holder));
}
