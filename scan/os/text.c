#include "scan/os/text.h"

#include <stdbool.h>

struct output {
    char *buffer;
    size_t size, length;
};

static void put(struct output *out, char c)
{
    if (out->length + 1 < out->size)
        out->buffer[out->length++] = c;
}

static void put_text(struct output *out, const char *text, size_t limit)
{
    for (size_t i = 0; i < limit && text[i]; i++)
        put(out, text[i]);
}

static void put_number(struct output *out, uint64_t value, unsigned base, size_t width)
{
    char digits[24];
    size_t count = 0;
    do {
        digits[count++] = "0123456789abcdef"[value % base];
        value /= base;
    } while (value);
    for (; width > count; width--)
        put(out, '0');
    while (count)
        put(out, digits[--count]);
}

static void put_signed(struct output *out, long value, size_t width)
{
    if (value < 0)
        put(out, '-');
    put_number(out, value < 0 ? -(uint64_t)value : (uint64_t)value, 10, width);
}

size_t gl_vformat(char *buffer, size_t size, const char *format, va_list arguments)
{
    struct output out = {buffer, size, 0};
    for (; *format; format++) {
        if (*format != '%') {
            put(&out, *format);
            continue;
        }
        format++;
        size_t width = gl_read_number(&format, 10), precision = SIZE_MAX;
        if (format[0] == '.' && format[1] == '*') {
            precision = (size_t)va_arg(arguments, int);
            format += 2;
        }
        bool wide = false;
        for (; *format == 'l' || *format == 'z'; format++)
            wide = true;
        if (*format == 's') {
            put_text(&out, va_arg(arguments, const char *), precision);
        } else if (*format == 'c') {
            put(&out, (char)va_arg(arguments, int));
        } else if (*format == 'd') {
            put_signed(&out, wide ? va_arg(arguments, long) : (long)va_arg(arguments, int), width);
        } else if (*format == 'u' || *format == 'x') {
            uint64_t value =
                wide ? va_arg(arguments, uint64_t) : (uint64_t)va_arg(arguments, unsigned);
            put_number(&out, value, *format == 'x' ? 16 : 10, width);
        } else if (*format == 'p') {
            put_text(&out, "0x", 2);
            put_number(&out, (uintptr_t)va_arg(arguments, void *), 16, 0);
        } else if (*format == '%') {
            put(&out, '%');
        } else {
            break;
        }
    }
    if (size)
        buffer[out.length] = '\0';
    return out.length;
}

size_t gl_format(char *buffer, size_t size, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    size_t length = gl_vformat(buffer, size, format, arguments);
    va_end(arguments);
    return length;
}

uint64_t gl_read_number(const char **cursor, unsigned base)
{
    const char *at = *cursor;
    uint64_t value = 0;
    while (*at == ' ' || *at == '\t')
        at++;
    for (;; at++) {
        if (*at >= '0' && *at <= '9')
            value = value * base + (unsigned)(*at - '0');
        else if (base == 16 && *at >= 'a' && *at <= 'f')
            value = value * base + (unsigned)(*at - 'a' + 10);
        else
            break;
    }
    *cursor = at;
    return value;
}
