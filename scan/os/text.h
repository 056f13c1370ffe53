/* text.h - formatting and reading numbers without stdio, locales or TLS. Async-signal-safe. */
#ifndef GL_TEXT_H
#define GL_TEXT_H

#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

/* Like snprintf, for %s, %.*s, %c, %%, %p, and %d, %u and %x with an l or z and a zero-padded
 * width. Returns the length written, which is less than `size`. */
size_t gl_format(char *buffer, size_t size, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
size_t gl_vformat(char *buffer, size_t size, const char *format, va_list arguments);

/* Skips blanks, reads digits of base 10 or 16, and moves *cursor past them. */
uint64_t gl_read_number(const char **cursor, unsigned base);

#endif
