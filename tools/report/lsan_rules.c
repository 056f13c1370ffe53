#include "tools/report/rules.h"

#include "tools/report/frames.h"

#include <stdio.h>
#include <string.h>

/* The earliest place for each piece between stars is the best, so nothing backtracks. */
bool lsan_matches_text(const char *pattern, const char *text)
{
    size_t left = strlen(text);
    if (left == 0)
        return false; /* an unknown name matches nothing */
    bool at_start = *pattern == '^';
    pattern += at_start;
    for (;; at_start = false) {
        size_t length = strcspn(pattern, "*");
        bool last = pattern[length] == '\0';
        if (last && length > 0 && pattern[length - 1] == '$') {
            length--;
            return (at_start ? left == length : left >= length) &&
                   memcmp(text + left - length, pattern, length) == 0;
        }
        const char *found = memmem(text, left, pattern, length);
        if (found == NULL || (at_start && found != text))
            return false;
        if (last)
            return true;
        left -= (size_t)(found - text) + length;
        text = found + length;
        pattern += length + 1;
    }
}

bool lsan_matches_frame(const char *pattern, const struct frame *frame)
{
    return lsan_matches_text(pattern, frame->function) || lsan_matches_text(pattern, frame->file) ||
           lsan_matches_text(pattern, frame->module);
}

/* operator new[] jumps to operator new, and so leaves no frame of its own. */
static bool matches_new(const char *pattern, const char *function)
{
    char array_form[128];
    snprintf(array_form, sizeof array_form, "operator new[]%s", strchrnul(function, '('));
    return lsan_matches_text(pattern, function) || lsan_matches_text(pattern, array_form);
}

bool lsan_matches_allocator(const char *pattern, const struct stack *stack)
{
    static const struct {
        unsigned allocator;
        const char *name;
    } interceptors[] = {
        {GL_BY_MALLOC, "__interceptor_malloc"},
        {GL_BY_CALLOC, "__interceptor_calloc"},
        {GL_BY_REALLOC, "__interceptor_realloc"},
        {GL_BY_MEMALIGN, "__interceptor_posix_memalign"},
        {GL_BY_MEMALIGN, "__interceptor_memalign"},
        {GL_BY_MEMALIGN, "__interceptor_aligned_alloc"},
    };
    size_t depth = stack_new_depth(stack);
    if (depth > 0)
        return matches_new(pattern, stack->frames[depth - 1]->function);
    for (size_t i = 0; i < sizeof interceptors / sizeof *interceptors; i++)
        if (stack->allocators & interceptors[i].allocator &&
            lsan_matches_text(pattern, interceptors[i].name))
            return true;
    return false;
}
