/* builder.h - a string that grows in a fixed buffer, stays terminated, and notes an overflow. */
#ifndef GL_OPTIONS_BUILDER_H
#define GL_OPTIONS_BUILDER_H

#include <stdbool.h>
#include <stddef.h>

struct gl_builder {
    char *at;
    size_t room; /* with the terminator */
    bool overflowed;
};

static inline struct gl_builder gl_builder_start(char *buffer, size_t size)
{
    if (size > 0)
        *buffer = '\0';
    return (struct gl_builder){.at = buffer, .room = size, .overflowed = size == 0};
}

static inline void gl_builder_put(struct gl_builder *builder, char character)
{
    if (builder->room <= 1) {
        builder->overflowed = true;
        return;
    }
    *builder->at++ = character;
    *builder->at = '\0';
    builder->room--;
}

static inline void gl_builder_add(struct gl_builder *builder, const char *text)
{
    while (*text != '\0')
        gl_builder_put(builder, *text++);
}

#endif
