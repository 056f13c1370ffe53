/* shapes.h - what a block without a stack is, going by its first bytes: an object of some class, a
 * block that points to a function or a global, text, or none of these.
 *
 * A shape's id stands in for a stack's. It is a hash, so it is the same in the next report.
 *
 * Part of analysis.h, with its contract. */
#ifndef GL_SHAPES_H
#define GL_SHAPES_H

#include "scan/os/hash_table.h"
#include "scan/os/own.h"
#include "scan/report/shape_format.h"

enum { GL_SHAPE_PREFIX = 64 }; /* the bytes of a block that decide its shape */
#define GL_SHAPE_BIT (UINT32_C(1) << 31)
#define GL_SHAPE_TELLING_BIT (UINT32_C(1) << 30)

struct gl_shapes {
    /* The owner sets these, and zeroes the rest. Both functions return how many bytes they copied.
     * With `read_block`, which may be NULL, each shape shows the contents of one of its blocks. */
    size_t (*read)(void *source, void *to, uintptr_t from, size_t size);
    size_t (*read_block)(void *source, void *to, uint32_t block, size_t size);
    void *source;

    struct gl_vector modules; /* of struct gl_range, ascending */
    struct gl_table by_key, by_id;
    struct gl_shape_key {
        struct gl_key key;
        uint32_t id;
    } recent[64];
    bool failed; /* memory ran out */
};

/* Adds addresses that a block can be named after. They overlap none that were added before. */
void gl_shapes_add_module(struct gl_shapes *shapes, struct gl_range range);

/* `bytes` has the first GL_SHAPE_PREFIX bytes of a block, or all. Returns GL_NO_STACK only without
 * memory. */
uint32_t gl_shapes_infer(struct gl_shapes *shapes, const void *bytes, size_t size);

/* `shape`, which tells nothing, below a block of the telling shape `holder`. */
uint32_t gl_shapes_held(struct gl_shapes *shapes, uint32_t shape, uint32_t holder);

/* The first block that is offered is the one whose contents are shown. */
void gl_shapes_offer_example(struct gl_shapes *shapes, uint32_t shape, uint32_t block);

/* Writes a shape and its holder, unless they were written before. */
struct gl_writer;
void gl_shapes_write(struct gl_shapes *shapes, struct gl_writer *writer, uint32_t shape);

GL_INLINE bool gl_is_shape(uint32_t stack)
{
    return stack & GL_SHAPE_BIT;
}

/* Whether it says more than the size, and so names the blocks that it holds as well. */
GL_INLINE bool gl_shape_is_telling(uint32_t shape)
{
    return shape & GL_SHAPE_TELLING_BIT;
}

#endif
