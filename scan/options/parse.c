#include "scan/options/builder.h"
#include "scan/options/option_table.h"
#include "scan/options/quantity.h"
#include "scan/os/sys.h"

#include <string.h>

enum { QUOTED_MAX = 40 };

_Static_assert(sizeof(enum gl_mode) == sizeof(unsigned), "choices are stored as unsigned");

static const char blanks[] = " \t\r\n";
static const char byte_order_mark[] = "\xef\xbb\xbf";

static const struct gl_option_word switch_synonyms[] = {
    {"off", false}, {"no", false}, {"false", false}, {"on", true}, {"yes", true},
    {"true", true}, {0},
};

static bool find_word(const struct gl_option_word *words, const char *text, uint64_t *value)
{
    for (; words->text != NULL; words++) {
        if (gl_same_word(words->text, text)) {
            *value = words->value;
            return true;
        }
    }
    return false;
}

static bool read_quantity(enum gl_option_kind kind, const char *text, uint64_t *value)
{
    switch (kind) {
    case GL_OPTION_NUMBER:
        return gl_parse_count(text, value);
    case GL_OPTION_PERCENT:
        return gl_parse_percent(text, value);
    case GL_OPTION_SIZE:
        return gl_parse_size(text, value);
    case GL_OPTION_TIME:
        return gl_parse_time(text, 0, value);
    case GL_OPTION_SECONDS:
        return gl_parse_time(text, GL_SECOND, value);
    default:
        return false;
    }
}

/* `text` is shorter than GL_PATH_MAX. */
static bool assign(struct gl_options *options, const struct gl_option *option, const char *text)
{
    void *field = (char *)options + option->offset;
    uint64_t value = 0;
    bool is_word = find_word(option->words, text, &value);
    switch (option->kind) {
    case GL_OPTION_PATH:
    case GL_OPTION_DIRECTORY:
        memset(field, 0, GL_PATH_MAX);
        memcpy(field, text, is_word ? 0 : strlen(text));
        return true;
    case GL_OPTION_CHOICE:
        if (is_word)
            *(unsigned *)field = (unsigned)value;
        return is_word;
    case GL_OPTION_SWITCH:
        if (!is_word && !find_word(switch_synonyms, text, &value))
            return false;
        *(bool *)field = value != 0;
        return true;
    default:
        if (!is_word && !(read_quantity(option->kind, text, &value) && value >= option->least &&
                          value <= option->most))
            return false;
        *(uint64_t *)field = value;
        return true;
    }
}

void gl_options_default(struct gl_options *options)
{
    memset(options, 0, sizeof(*options));
    for (const struct gl_option *option = gl_option_table; option->key != NULL; option++)
        assign(options, option, option->preset);
}

struct slice {
    const char *start, *end;
};

static struct slice trim(const char *start, const char *end)
{
    while (start < end && strchr(blanks, *start) != NULL)
        start++;
    while (start < end && strchr(blanks, end[-1]) != NULL)
        end--;
    return (struct slice){start, end};
}

static bool is_escape(const char *at)
{
    return at[0] == '\\' && (at[1] == ':' || at[1] == '\\');
}

static bool unescape(struct slice slice, char *text, size_t size)
{
    struct gl_builder builder = gl_builder_start(text, size);
    for (const char *at = slice.start; at < slice.end; at++) {
        at += is_escape(at);
        gl_builder_put(&builder, *at);
    }
    return !builder.overflowed;
}

/* Keeps the message to one short line, whatever was typed. */
static void quote(struct gl_builder *error, struct slice slice)
{
    gl_builder_put(error, '\'');
    const char *at = slice.start;
    for (; at < slice.end && at - slice.start < QUOTED_MAX; at++)
        gl_builder_put(error, (char)(*at >= ' ' && *at <= '~' ? *at : '?'));
    gl_builder_add(error, at < slice.end ? "...'" : "'");
}

static void complain_of_key(struct gl_builder *error, struct slice key)
{
    gl_builder_add(error, "unknown option ");
    quote(error, key);
    gl_builder_add(error, "; the options are ");
    for (const struct gl_option *option = gl_option_table; option->key != NULL; option++) {
        gl_builder_add(error, option == gl_option_table ? "" : ", ");
        gl_builder_add(error, option->key);
    }
}

static void complain_of_value(struct gl_builder *error, const struct gl_option *option,
                              struct slice value)
{
    gl_builder_add(error, "bad value ");
    quote(error, value);
    gl_builder_add(error, " for ");
    gl_builder_add(error, option->key);
    gl_builder_add(error, ": expected ");
    gl_option_describe_values(option, error->at, error->room);
}

static bool apply_setting(struct gl_options *options, struct slice setting,
                          struct gl_builder *error)
{
    const char *equals = memchr(setting.start, '=', (size_t)(setting.end - setting.start));
    struct slice key = trim(setting.start, equals != NULL ? equals : setting.end);
    struct slice value = trim(equals != NULL ? equals + 1 : setting.end, setting.end);
    const struct gl_option *option = gl_option_find(key.start, (size_t)(key.end - key.start));
    if (option == NULL) {
        complain_of_key(error, key);
        return false;
    }
    char text[GL_PATH_MAX];
    bool good = equals == NULL
                    ? option->kind == GL_OPTION_SWITCH && assign(options, option, "1")
                    : unescape(value, text, sizeof(text)) && assign(options, option, text);
    if (!good)
        complain_of_value(error, option, value);
    return good;
}

bool gl_options_parse(struct gl_options *options, const char *text, char *error, size_t error_size)
{
    struct gl_builder message = gl_builder_start(error, error_size);
    bool all_good = true;
    if (text == NULL)
        return true;
    if (strncmp(text, byte_order_mark, sizeof(byte_order_mark) - 1) == 0)
        text += sizeof(byte_order_mark) - 1;
    while (*text != '\0') {
        const char *end = text;
        while (*end != '\0' && *end != ':' && *end != '\n')
            end += is_escape(end) ? 2 : 1;
        struct slice setting = trim(text, end);
        if (setting.start < setting.end && !apply_setting(options, setting, &message)) {
            all_good = false;
            message = gl_builder_start(NULL, 0); /* Only the first fault is told. */
        }
        text = *end == '\0' ? end : end + 1;
    }
    return all_good;
}
