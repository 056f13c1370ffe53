#include "scan/os/maps_line.h"

#include "scan/os/text.h"

#include <string.h>
#include <sys/sysmacros.h>

/* "7f10c000-7f10d000 rw-p 00002000 08:01 1234     /usr/lib/libc.so.6" */
bool gl_maps_line_parse(const char *line, struct gl_maps_line *fields)
{
    const size_t permissions = strlen(" rwxp");
    fields->range.start = gl_read_number(&line, 16);
    if (*line++ != '-')
        return false;
    fields->range.end = gl_read_number(&line, 16);
    if (strnlen(line, permissions) < permissions)
        return false;
    fields->readable = line[1] == 'r';
    fields->writable = line[2] == 'w';
    fields->executable = line[3] == 'x';
    fields->shared = line[4] == 's';
    line += permissions;
    fields->offset = gl_read_number(&line, 16);
    unsigned major = (unsigned)gl_read_number(&line, 16);
    if (*line++ != ':')
        return false;
    fields->file_system = makedev(major, (unsigned)gl_read_number(&line, 16));
    fields->inode = gl_read_number(&line, 10);
    fields->name = line + strspn(line, " ");
    return true;
}
