/* option_table.h - the one description of the options, which drives parsing, help and the manual.
 */
#ifndef GL_OPTION_TABLE_H
#define GL_OPTION_TABLE_H

#include "scan/options/options.h"

enum gl_option_kind {
    GL_OPTION_CHOICE, /* an enum; only the words are accepted */
    GL_OPTION_SWITCH, /* a bool */
    GL_OPTION_NUMBER, /* this kind and the next four are uint64_t */
    GL_OPTION_PERCENT,
    GL_OPTION_SIZE,
    GL_OPTION_TIME,
    GL_OPTION_SECONDS,   /* a time in which a bare number means seconds */
    GL_OPTION_PATH,      /* char[GL_PATH_MAX]; a word leaves it empty */
    GL_OPTION_DIRECTORY, /* the same, but a plain name and not a pattern */
};

struct gl_option_word {
    const char *text;
    uint64_t value;
};

enum { GL_OPTION_WORDS_MAX = 7 };

struct gl_option {
    const char *key;
    enum gl_option_kind kind;
    size_t offset; /* in struct gl_options */
    const char *preset;
    struct gl_option_word words[GL_OPTION_WORDS_MAX]; /* ends with an empty entry */
    uint64_t least, most;
    const char *accepted; /* the values besides the words, as a phrase */
    const char *help;
};

/* Ends with an entry whose key is NULL. */
extern const struct gl_option gl_option_table[];

/* A dash in `key` stands for an underscore. Returns NULL for an unknown key. */
const struct gl_option *gl_option_find(const char *key, size_t length);

/* Writes a phrase such as "collect, report or audit". */
void gl_option_describe_values(const struct gl_option *option, char *text, size_t size);

#endif
