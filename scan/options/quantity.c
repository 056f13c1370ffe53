#include "scan/options/quantity.h"

#include "scan/os/sys.h"

#include <string.h>

struct unit {
    const char *names; /* each followed by a space */
    uint64_t scale;
};

static const struct unit size_units[] = {
    {"b ", 1},
    {"k kb ki kib ", GL_KIB},
    {"m mb mi mib ", GL_MIB},
    {"g gb gi gib ", UINT64_C(1) << 30},
    {"t tb ti tib ", UINT64_C(1) << 40},
    {0},
};

static const struct unit time_units[] = {
    {"ns nsec ", 1},
    {"us usec \u00b5s \u03bcs ", GL_US},
    {"ms msec ", GL_MS},
    {"s sec secs second seconds ", GL_SECOND},
    {"m min mins minute minutes ", 60 * GL_SECOND},
    {"h hr hour hours ", 3600 * GL_SECOND},
    {"d day days ", 86400 * GL_SECOND},
    {0},
};

static const struct unit percent_units[] = {{"% ", 1}, {0}};
static const struct unit no_units[] = {{0}};

static bool is_digit(char character)
{
    return character >= '0' && character <= '9';
}

static int lower(char character)
{
    return character >= 'A' && character <= 'Z' ? character - 'A' + 'a' : character;
}

static bool same_letters(const char *a, const char *b, size_t length)
{
    for (size_t i = 0; i < length; i++)
        if (lower(a[i]) != lower(b[i]))
            return false;
    return true;
}

bool gl_same_word(const char *a, const char *b)
{
    return same_letters(a, b, strlen(a) + 1);
}

/* Returns 0 for an unknown unit. */
static uint64_t scale_of(const struct unit *units, const char *name, size_t length)
{
    for (; units->names != NULL; units++)
        for (const char *known = units->names; *known != '\0'; known = strchr(known, ' ') + 1)
            if (strcspn(known, " ") == length && same_letters(known, name, length))
                return units->scale;
    return 0;
}

/* Reads a decimal number with its unit, and moves *cursor past both. */
static bool read_term(const char **cursor, const struct unit *units, uint64_t bare_scale,
                      uint64_t *value)
{
    const char *whole = *cursor;
    const char *point = whole;
    while (is_digit(*point))
        point++;
    const char *end = point;
    if (*point == '.' && is_digit(point[1]))
        for (end++; is_digit(*end);)
            end++;
    if (end == whole)
        return false;

    const char *name = end + strspn(end, " ");
    size_t length = strcspn(name, " .0123456789");
    uint64_t scale = length > 0 ? scale_of(units, name, length) : *name == '\0' ? bare_scale : 0;
    if (scale == 0 || (scale == 1 && end != point))
        return false;
    *cursor = name + length + strspn(name + length, " ");

    uint64_t count = 0;
    for (const char *digit = whole; digit < point; digit++)
        if (__builtin_mul_overflow(count, 10, &count) ||
            __builtin_add_overflow(count, *digit - '0', &count))
            return false;
    /* From the last digit back, which rounds down exactly and cannot overflow. */
    uint64_t fraction = 0;
    for (const char *digit = end - 1; digit > point; digit--)
        fraction = (fraction + (uint64_t)(*digit - '0') * scale) / 10;
    return !__builtin_mul_overflow(count, scale, value) &&
           !__builtin_add_overflow(*value, fraction, value);
}

bool gl_parse_count(const char *text, uint64_t *count)
{
    return read_term(&text, no_units, 1, count) && *text == '\0';
}

bool gl_parse_percent(const char *text, uint64_t *percent)
{
    return read_term(&text, percent_units, 1, percent) && *text == '\0';
}

bool gl_parse_size(const char *text, uint64_t *bytes)
{
    return read_term(&text, size_units, 1, bytes) && *text == '\0';
}

bool gl_parse_time(const char *text, uint64_t bare_unit_ns, uint64_t *ns)
{
    if (!read_term(&text, time_units, bare_unit_ns, ns))
        return false;
    while (*text != '\0') {
        uint64_t term = 0;
        if (!read_term(&text, time_units, 0, &term) || __builtin_add_overflow(*ns, term, ns))
            return false;
    }
    return true;
}
