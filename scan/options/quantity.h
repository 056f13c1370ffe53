/* quantity.h - sizes and times as people type them. Units are not case-sensitive. */
#ifndef GL_OPTIONS_QUANTITY_H
#define GL_OPTIONS_QUANTITY_H

#include <stdbool.h>
#include <stdint.h>

/* Each returns false for text that is malformed or overflows. */
bool gl_parse_count(const char *text, uint64_t *count);
bool gl_parse_percent(const char *text, uint64_t *percent);

/* "4096", "512M", "512MiB", "1.5g". Every unit is a power of 1024. */
bool gl_parse_size(const char *text, uint64_t *bytes);

/* "500us", "2m", "1h30m". A bare number counts in `bare_unit_ns`, or is refused if that is 0. */
bool gl_parse_time(const char *text, uint64_t bare_unit_ns, uint64_t *ns);

/* ASCII only, since the locale's tables sit in TLS. */
bool gl_same_word(const char *a, const char *b);

#endif
