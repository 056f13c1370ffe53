#include "scan/os/lines.h"

#include "scan/os/text.h"

#include <fcntl.h>
#include <string.h>

long gl_each_line_until(int fd, gl_line_visitor *visit, void *context, const bool *enough)
{
    char buffer[4096];
    size_t kept = 0;
    long count = 0, offset = 0, got = 0;
    bool in_long_line = false;
    while (!*enough &&
           (got = gl_sys(SYS_pread64, fd, buffer + kept, sizeof buffer - 1 - kept, offset)) > 0) {
        offset += got;
        char *line = buffer, *end = buffer + kept + got;
        for (char *newline; (newline = memchr(line, '\n', (size_t)(end - line))); count++) {
            *newline = '\0';
            if (!in_long_line)
                visit(context, line);
            in_long_line = false;
            line = newline + 1;
        }
        kept = (size_t)(end - line);
        memmove(buffer, line, kept);
        if (kept == sizeof buffer - 1) {
            buffer[kept] = '\0';
            if (!in_long_line)
                visit(context, buffer);
            in_long_line = true;
            kept = 0;
        }
    }
    return got < 0 ? got : count;
}

long gl_each_line_of(int fd, gl_line_visitor *visit, void *context)
{
    return gl_each_line_until(fd, visit, context, &(bool){false});
}

long gl_each_line(const char *path, gl_line_visitor *visit, void *context)
{
    int fd = gl_open(path, O_RDONLY);
    long result = fd < 0 ? fd : gl_each_line_of(fd, visit, context);
    gl_close(&fd);
    return result;
}

bool gl_line_field(const char *line, const char *name, unsigned base, uint64_t *value)
{
    const char *cursor = strstr(line, name);
    if (!cursor)
        return false;
    cursor += strlen(name);
    *value = gl_read_number(&cursor, base);
    return true;
}
