#include "scan/roots/held/source.h"

/* A message's fields are aligned to its start at best, so the heap's scanner does not fit. */
void gl_message_words(const void *bytes, size_t size, gl_word_visitor *visit, void *context)
{
    if (size < sizeof(uint64_t))
        return;
    const char *tag = (const char *)bytes + GL_TAG_BYTE;
    const char *end = tag + size - sizeof(uint64_t) + 1;
    for (; (tag = memchr(tag, GL_HEAP_TAG, (size_t)(end - tag))); tag++) {
        uintptr_t at = (uintptr_t)tag - GL_TAG_BYTE;
        visit(context, at, gl_load_word(at) & GL_ADDRESS_MASK);
    }
}
