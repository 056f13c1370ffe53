/* json_writer.h - JSON text from inside the host, into a buffer or through it to a descriptor.
 *
 * A `key` is NULL for the document itself and for an element of an array. */
#ifndef GL_JSON_WRITER_H
#define GL_JSON_WRITER_H

#include "scan/os/sys.h"

/* Longer keys and strings are cut here, which bounds the size of the stats JSON. */
enum { GL_JSON_STRING_MAX = 320 };

struct gl_json {
    char *buffer;
    size_t size, length;
    int fd;      /* where a full buffer goes, or -1 */
    bool failed; /* the buffer ran out, or a write failed */
    bool after_value;
};

/* `bracket` is one of { [ and ] } respectively. */
void gl_json_open(struct gl_json *json, const char *key, char bracket);
void gl_json_close(struct gl_json *json, char bracket);

/* GL_OFF is written as null. */
void gl_json_number(struct gl_json *json, const char *key, uint64_t value);
void gl_json_millionths(struct gl_json *json, const char *key, uint64_t value);
void gl_json_bool(struct gl_json *json, const char *key, bool value);

/* NULL is written as null, and a byte that is not UTF-8 as U+FFFD. */
void gl_json_string(struct gl_json *json, const char *key, const char *text);

/* Ends the line, then flushes or terminates the buffer. Returns false if anything was lost. */
bool gl_json_finish(struct gl_json *json);

#endif
