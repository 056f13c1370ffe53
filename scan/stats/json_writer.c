#include "scan/stats/json_writer.h"

#include "scan/options/options.h"
#include "scan/os/text.h"

#include <string.h>

static void flush(struct gl_json *json)
{
    json->failed = json->failed || !gl_write_all(json->fd, json->buffer, json->length);
    json->length = 0;
}

/* Leaves room for a terminator. */
static void put_bytes(struct gl_json *json, const char *bytes, size_t count)
{
    if (json->length + count >= json->size && json->fd >= 0)
        flush(json);
    json->failed = json->failed || json->length + count >= json->size;
    if (json->failed)
        return;
    memcpy(json->buffer + json->length, bytes, count);
    json->length += count;
}

static void put(struct gl_json *json, const char *text)
{
    put_bytes(json, text, strlen(text));
}

/* The length of the well-formed UTF-8 character at `text`, or 0. */
static size_t character_length(const unsigned char *text)
{
    static const uint32_t lowest_of_length[] = {0, 0, 0x80, 0x800, 0x10000};
    if (text[0] < 0x80)
        return 1;
    if (text[0] < 0xc0 || text[0] >= 0xf8)
        return 0;
    size_t length = 2U + (text[0] >= 0xe0) + (text[0] >= 0xf0);
    uint32_t code = text[0] & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((text[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (text[i] & 0x3fU);
    }
    bool surrogate = code >= 0xd800 && code <= 0xdfff;
    return code < lowest_of_length[length] || code > 0x10ffff || surrogate ? 0 : length;
}

static void put_quoted(struct gl_json *json, const char *text)
{
    put(json, "\"");
    for (size_t written = 0; *text && written < GL_JSON_STRING_MAX;) {
        unsigned char first = (unsigned char)*text;
        size_t length = character_length((const unsigned char *)text);
        if (length == 0 || first < ' ' || first == '"' || first == '\\') {
            char escape[8];
            written += gl_format(escape, sizeof escape, "\\u%04x", length ? first : 0xfffdU);
            put(json, escape);
            text++;
        } else {
            put_bytes(json, text, length);
            written += length;
            text += length;
        }
    }
    put(json, "\"");
}

static void begin_value(struct gl_json *json, const char *key)
{
    if (json->after_value)
        put(json, ", ");
    json->after_value = true;
    if (key) {
        put_quoted(json, key);
        put(json, ": ");
    }
}

static void put_value(struct gl_json *json, const char *key, const char *literal)
{
    begin_value(json, key);
    put(json, literal);
}

void gl_json_open(struct gl_json *json, const char *key, char bracket)
{
    begin_value(json, key);
    put_bytes(json, &bracket, 1);
    json->after_value = false;
}

void gl_json_close(struct gl_json *json, char bracket)
{
    put_bytes(json, &bracket, 1);
    json->after_value = true;
}

void gl_json_number(struct gl_json *json, const char *key, uint64_t value)
{
    char digits[24];
    gl_format(digits, sizeof digits, "%lu", value);
    put_value(json, key, value == GL_OFF ? "null" : digits);
}

void gl_json_millionths(struct gl_json *json, const char *key, uint64_t value)
{
    char digits[24];
    gl_format(digits, sizeof digits, "%lu.%06lu", value / 1000000, value % 1000000);
    put_value(json, key, digits);
}

void gl_json_bool(struct gl_json *json, const char *key, bool value)
{
    put_value(json, key, value ? "true" : "false");
}

void gl_json_string(struct gl_json *json, const char *key, const char *text)
{
    begin_value(json, key);
    if (text)
        put_quoted(json, text);
    else
        put(json, "null");
}

bool gl_json_finish(struct gl_json *json)
{
    put(json, "\n");
    if (json->fd >= 0)
        flush(json);
    else if (json->size > 0)
        json->buffer[json->length] = '\0';
    return !json->failed;
}
