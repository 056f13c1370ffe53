#include "scan/options/options.h"

#include "scan/options/builder.h"
#include "scan/os/sys.h"

#include <stdatomic.h>
#include <string.h>

/* Fixed by its first use, so it lasts until exec. */
static uint64_t stamp(void)
{
    static _Atomic uint64_t first_ns;
    atomic_compare_exchange_strong(&first_ns, &(uint64_t){0}, gl_clock_ns(CLOCK_MONOTONIC));
    return first_ns;
}

static void append_number(struct gl_builder *builder, uint64_t number)
{
    uint64_t power = 1;
    while (number / power >= 10)
        power *= 10;
    for (; power > 0; power /= 10)
        gl_builder_put(builder, (char)('0' + number / power % 10));
}

/* A program chooses its own name, which must not steer the file into another directory. */
static void append_program(struct gl_builder *builder, const char *program)
{
    bool climbs = strcmp(program, "..") == 0;
    for (; *program != '\0'; program++)
        gl_builder_put(builder, (char)(climbs || *program == '/' ? '_' : *program));
}

bool gl_options_expand_path(const char *pattern, int pid, const char *program, bool descendant,
                            char *path, size_t path_size)
{
    struct gl_builder builder = gl_builder_start(path, path_size);
    bool names_pid = false;
    for (const char *at = pattern; *at != '\0'; at++) {
        if (at[0] != '%' || at[1] == '\0' || strchr("pet%", at[1]) == NULL) {
            gl_builder_put(&builder, *at);
        } else if (*++at == 'p') {
            append_number(&builder, (unsigned)pid);
            names_pid = true;
        } else if (*at == 'e') {
            append_program(&builder, program);
        } else if (*at == 't') {
            append_number(&builder, stamp());
        } else {
            gl_builder_put(&builder, '%');
        }
    }
    if (descendant && !names_pid) {
        gl_builder_put(&builder, '.');
        append_number(&builder, (unsigned)pid);
    }
    return !builder.overflowed;
}
