#include "scan/options/options.h"

#include <string.h>

struct path_builder {
    char *at;
    size_t room;
    bool overflowed;
};

static void append(struct path_builder *builder, char character)
{
    if (builder->room == 0) {
        builder->overflowed = true;
        return;
    }
    *builder->at++ = character;
    builder->room--;
}

static void append_pid(struct path_builder *builder, unsigned pid)
{
    unsigned power = 1;
    while (pid / power >= 10)
        power *= 10;
    for (; power > 0; power /= 10)
        append(builder, (char)('0' + pid / power % 10));
}

/* A program chooses its own name, which must not steer the file into another directory. */
static void append_program(struct path_builder *builder, const char *program)
{
    bool climbs = strcmp(program, "..") == 0;
    for (; *program != '\0'; program++)
        append(builder, (char)(climbs || *program == '/' ? '_' : *program));
}

bool gl_options_expand_path(const char *pattern, int pid, const char *program, bool descendant,
                            char *path, size_t path_size)
{
    if (path_size == 0)
        return false;
    struct path_builder builder = {.at = path, .room = path_size - 1};
    bool names_pid = false;
    for (const char *at = pattern; *at != '\0'; at++) {
        if (at[0] != '%' || at[1] == '\0' || strchr("pe%", at[1]) == NULL) {
            append(&builder, *at);
        } else if (*++at == 'p') {
            append_pid(&builder, (unsigned)pid);
            names_pid = true;
        } else if (*at == 'e') {
            append_program(&builder, program);
        } else {
            append(&builder, '%');
        }
    }
    if (descendant && !names_pid) {
        append(&builder, '.');
        append_pid(&builder, (unsigned)pid);
    }
    *builder.at = '\0';
    return !builder.overflowed;
}
