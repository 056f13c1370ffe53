#include "scan/held/source.h"

/* A message's fields are aligned to its start at best, so the heap's scanner does not fit. */
void gl_message_words(const void *bytes, size_t size, gl_word_visitor *visit, void *context)
{
    if (size < sizeof(uint64_t))
        return;
    const char *tag = (const char *)bytes + GL_TAG_BYTE;
    const char *end = tag + size - sizeof(uint64_t) + 1;
    for (; (tag = gl_find_tag(tag, end)); tag++) {
        uintptr_t at = (uintptr_t)tag - GL_TAG_BYTE;
        visit(context, at, gl_load_word(at) & GL_ADDRESS_MASK);
    }
}

void gl_straddling_words(struct gl_stream_tail *tail, const void *part, size_t size,
                         gl_word_visitor *visit, void *context)
{
    const uint8_t *bytes = part;
    for (size_t i = 0; i < gl_min(size, sizeof tail->bytes - 1); i++) {
        tail->bytes = tail->bytes >> 8 | (uint64_t)bytes[i] << 56;
        if (gl_may_point_to_heap(tail->bytes))
            visit(context, 0, tail->bytes & GL_ADDRESS_MASK);
    }
    if (size >= sizeof tail->bytes)
        tail->bytes = gl_load_word((uintptr_t)part + size - sizeof tail->bytes);
}
