/* read.h - the readers of reports. Each accepts any bytes, and returns NULL with a problem. */
#ifndef TOOLS_FORMATS_READ_H
#define TOOLS_FORMATS_READ_H

#include "tools/io/input.h"
#include "tools/symbols/symbolizer.h"

#include <jansson.h>

enum { SAVED_VERSION = 1, SAVED_LIMIT_MIB = 256 };

/* A raw stream. With REPORT_KINDS for `kind`, reads the first kind of report that it holds. */
struct report *read_raw(struct bytes stream, enum report_kind kind, struct symbols *symbols,
                        struct problem *problem);

/* Parses saved documents of any kind that follow each other, within limits, into an array. */
json_t *parse_saved(struct bytes text, struct problem *problem);
struct report *read_json(const json_t *root, struct problem *problem);

/* The keys in which the kinds of JSON report differ. */
struct json_keys {
    const char *bytes, *blocks, *entries;
};

extern const struct json_keys json_keys[REPORT_KINDS];

#endif
