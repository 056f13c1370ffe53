/* shape_format.h - the tail of a GL_RECORD_STACK that has the flag GL_STACK_INFERRED.
 *
 * It is a gl_raw_shape, then `type_size` bytes of a class's mangled name, which is a constant of
 * the module, and then, only from a tool that was asked for them, the first bytes of one block. */
#ifndef GL_SHAPE_FORMAT_H
#define GL_SHAPE_FORMAT_H

#include <stdint.h>

enum { GL_SHAPE_TYPE_MAX = 1024, GL_SHAPE_CONTENTS_MAX = 48 };

enum gl_shape_form {
    GL_SHAPE_PLAIN = 1,
    GL_SHAPE_TEXT,
    GL_SHAPE_POINTING, /* a later word is `pointer` */
    GL_SHAPE_OBJECT,   /* the first word is `pointer`, which may be a vtable */
};

struct gl_raw_shape {
    uint64_t pointer; /* into a module that is still loaded, or 0 */
    uint64_t size;    /* of the slot; with `size_is_bound`, from this up to twice as much */
    uint32_t holder;  /* the id of a shape that has no holder itself, or GL_NO_STACK */
    uint16_t type_size;
    uint8_t form; /* enum gl_shape_form */
    uint8_t size_is_bound;
};

#endif
