#include "tools/symbols/shape_names.h"

#include "tools/io/terminal.h"

#include <libiberty/demangle.h>
#include <stdlib.h>
#include <string.h>

enum { SHOWN_BYTES = 24, KIB = 1024, VTABLE_HEAD = 16 };

bool shape_read(struct shape *shape, struct bytes tail)
{
    if (tail.size < sizeof shape->raw)
        return false;
    memcpy(&shape->raw, tail.data, sizeof shape->raw);
    size_t rest = tail.size - sizeof shape->raw;
    if (shape->raw.type_size > GL_SHAPE_TYPE_MAX || shape->raw.type_size > rest ||
        rest - shape->raw.type_size > GL_SHAPE_CONTENTS_MAX)
        return false;
    shape->type = (struct bytes){tail.data + sizeof shape->raw, shape->raw.type_size};
    shape->contents = (struct bytes){shape->type.data + shape->type.size, rest - shape->type.size};
    return true;
}

static char *after_prefix(char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0 ? text + strlen(prefix) : NULL;
}

/* make_shared puts the object into its control block, whose class has it as its first argument.
 * Returns that, cut out of `name`, or NULL. */
static char *shared_type(char *name)
{
    char *type = after_prefix(name, "std::_Sp_counted_ptr_inplace<")
                     ?: after_prefix(name, "std::__1::__shared_ptr_emplace<");
    int depth = 0;
    for (char *at = type; at != NULL && *at != '\0'; at++) {
        depth += (*at == '<' || *at == '(') - (*at == '>' || *at == ')');
        if (*at == ',' && depth == 0) {
            *at = '\0';
            return type;
        }
    }
    return NULL;
}

/* Frees `name`. */
static char *class_phrase(char *name, bool as_holder)
{
    const char *shared = shared_type(name);
    const char *how = shared != NULL ? " (make_shared)" : " (vtable)";
    char *phrase = text_of("%s%s", shared ?: name, as_holder ? "" : how);
    free(name);
    return phrase;
}

static char *demangled_type(struct bytes type)
{
    size_t mark = *type.data == '*'; /* gcc's, for a type that is local to its file */
    char *mangled = must(strndup(type.data + mark, type.size - mark));
    char *name = cplus_demangle(mangled, DMGL_GNU_V3 | DMGL_PARAMS | DMGL_ANSI | DMGL_TYPES);
    if (name == NULL)
        return mangled;
    free(mangled);
    return name;
}

static char *sized(const struct gl_raw_shape *raw, const char *noun)
{
    if (!raw->size_is_bound)
        return text_of("%lu-byte %s", raw->size, noun);
    bool in_mib = raw->size >= (uint64_t)KIB * KIB;
    uint64_t units = raw->size / KIB / (in_mib ? KIB : 1);
    return text_of("%s of %lu to %lu %s", noun, units, 2 * units, in_mib ? "MiB" : "KiB");
}

char *shape_name(struct symbols *symbols, struct report *report, struct module *module,
                 const struct shape *shape, bool as_holder)
{
    const struct gl_raw_shape *raw = &shape->raw;
    if (shape->type.size > 0)
        return class_phrase(demangled_type(shape->type), as_holder);
    char *block = sized(raw, raw->form == GL_SHAPE_TEXT ? "text" : "block");
    if (raw->pointer == 0 || module == NULL)
        return block;
    uint64_t distance = 0;
    char *symbol = symbols_symbol_at(symbols, report, module, raw->pointer, &distance);
    const char *class = symbol != NULL ? after_prefix(symbol, "vtable for ") : NULL;
    char *name = NULL;
    if (class != NULL && distance == VTABLE_HEAD && raw->form == GL_SHAPE_OBJECT) /* without RTTI */
        name = class_phrase(must(strdup(class)), as_holder);
    else
        name = text_of("%s pointing %s %s", block, symbol != NULL && distance == 0 ? "to" : "into",
                       symbol ?: basename(module->path));
    free(symbol);
    free(block);
    return name;
}

char *shape_contents(const struct shape *shape)
{
    char text[4 * GL_SHAPE_CONTENTS_MAX + 1] = "";
    char *end = text;
    bool is_text = shape->raw.form == GL_SHAPE_TEXT;
    for (size_t i = 0; i < shape->contents.size; i++) {
        unsigned char byte = (unsigned char)shape->contents.data[i];
        if (is_text ? byte == '\0' : i == SHOWN_BYTES)
            break;
        if (!is_text)
            end += snprintf(end, sizeof " ff", i > 0 && i % 8 == 0 ? " %02x" : "%02x", byte);
        else if (byte < ' ' || byte > '~' || byte == '"' || byte == '\\')
            end += snprintf(end, sizeof "\\xff", "\\x%02x", byte);
        else
            *end++ = (char)byte;
    }
    if (end == text)
        return must(strdup(""));
    return is_text ? text_of(", like \"%s\"", text) : text_of(", like %s", text);
}
