#include "tools/report/frames.h"

#include "tools/io/terminal.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

static bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static bool matches_any(const char *const *patterns, const char *text)
{
    for (; *patterns != NULL; patterns++)
        if (fnmatch(*patterns, text, 0) == 0)
            return true;
    return false;
}

static bool is_new(const struct frame *frame)
{
    return starts_with(frame->function, "operator new");
}

const char *frame_symbol(const struct frame *frame)
{
    return *frame->symbol != '\0' ? frame->symbol : frame->function;
}

bool frame_is_library(const struct frame *frame)
{
    static const char *const modules[] = {"libc.so*",   "libc-2.*",      "libpthread[.-]*",
                                          "ld-linux*",  "ld-2.*",        "libstdc++.so*",
                                          "libc++.so*", "libc++abi.so*", NULL};
    static const char *const files[] = {"*/include/*c++/[0-9v]*", "/rustc/*", NULL};
    /* Mangled, since the plain name of a template starts with its return type. */
    static const char *const symbols[] = {"_ZS[tas]*",      "_ZNS[tas]*",      "_ZNKS[tas]*",
                                          "_ZN9__gnu_cxx*", "_ZNK9__gnu_cxx*", NULL};
    if (is_new(frame) || strcmp(frame->function, "_start") == 0 ||
        matches_any(modules, basename(frame->module)))
        return true;
    return *frame->file != '\0' ? matches_any(files, frame->file)
                                : matches_any(symbols, frame->symbol);
}

size_t stack_new_depth(const struct stack *stack)
{
    size_t depth = 0;
    while (depth < stack->depth && is_new(stack->frames[depth]))
        depth++;
    return depth;
}

size_t stack_library_depth(const struct stack *stack)
{
    for (size_t i = 0; i < stack->depth; i++)
        if (!frame_is_library(stack->frames[i]))
            return i;
    return 0;
}

/* Only a guess, which picks a label and never hides a frame. */
static bool looks_like_allocator(const struct frame *frame)
{
    static const char *const endings[] = {"alloc",  "alloc0",  "allocarray", "memalign",
                                          "strdup", "strndup", "memdup"};
    size_t length = strcspn(frame->function, "(");
    for (size_t i = 0; i < sizeof endings / sizeof *endings; i++) {
        size_t size = strlen(endings[i]);
        if (length >= size && strncasecmp(frame->function + length - size, endings[i], size) == 0)
            return true;
    }
    return false;
}

const struct frame *stack_site(const struct stack *stack)
{
    size_t first = stack_library_depth(stack);
    for (size_t i = first; i < stack->depth; i++)
        if (!frame_is_library(stack->frames[i]) && !looks_like_allocator(stack->frames[i]))
            return stack->frames[i];
    return stack->depth > 0 ? stack->frames[first] : NULL;
}

/* The length of "operator<<" or the like, whose signs are no brackets; or 0. */
static size_t operator_length(const char *text)
{
    static const char *const signs[] = {"<=>", "<<=", ">>=", "->*", "<<", ">>",
                                        "<=",  ">=",  "->",  "()",  "<",  ">"};
    size_t length = strlen("operator");
    for (size_t i = 0; starts_with(text, "operator") && i < sizeof signs / sizeof *signs; i++)
        if (starts_with(text + length, signs[i]))
            return length + strlen(signs[i]);
    return 0;
}

/* Up to and including the bracket that closes the first character, or 0 if none does. */
static size_t list_length(const char *list, const char brackets[static 2])
{
    size_t depth = 0;
    for (size_t at = 0; list[at] != '\0'; at += operator_length(list + at) ?: 1) {
        depth += list[at] == brackets[0];
        if (list[at] == brackets[1] && --depth == 0)
            return at + 1;
    }
    return 0;
}

/* These edit in place, and never lengthen. */
static void fold_lists(char *name, const char brackets[static 2], size_t longest)
{
    char *end = name;
    for (const char *at = name; *at != '\0';) {
        /* A list that opens a name is Rust's "<Type as Trait>", which says what the function is. */
        size_t list = *at == brackets[0] && at > name ? list_length(at, brackets) : 0;
        size_t length = list ?: operator_length(at) ?: 1;
        if (*at == brackets[0] && at > name && list == 0)
            length = strlen(at);
        if (list > longest)
            end = mempcpy(end, (char[]){brackets[0], '.', '.', '.', brackets[1]}, 5);
        else
            end = (char *)memmove(end, at, length) + length;
        at += length;
    }
    *end = '\0';
}

static void replace_all(char *name, const char *from, const char *to)
{
    char *end = name;
    for (const char *at = name; *at != '\0';) {
        bool found = starts_with(at, from);
        end = found ? mempcpy(end, to, strlen(to)) : (char *)memmove(end, at, 1) + 1;
        at += found ? strlen(from) : 1;
    }
    *end = '\0';
}

char *name_shortened(const char *function)
{
    enum { SHORT_NAME = 60, LONG_NAME = 100, SHORT_LIST = 24, DOTS = 5 };
    char *name = must(strdup(function));
    replace_all(name, "std::__cxx11::", "std::");
    replace_all(name, "std::__1::", "std::");
    replace_all(name, "std::basic_string<char, std::char_traits<char>, std::allocator<char> >",
                "std::string");
    if (strlen(name) > SHORT_NAME)
        fold_lists(name, "<>", SHORT_LIST);
    if (strlen(name) > LONG_NAME)
        fold_lists(name, "()", SHORT_LIST);
    if (strlen(name) > LONG_NAME)
        fold_lists(name, "<>", DOTS);
    return name;
}
