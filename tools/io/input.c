#include "tools/io/input.h"

#include "tools/io/terminal.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static bool read_up_to(int fd, size_t limit, struct bytes *bytes, struct problem *problem)
{
    size_t capacity = 0;
    while (bytes->size <= limit) {
        if (bytes->size == capacity) {
            capacity = capacity < limit / 2 ? 2 * capacity + BUFSIZ : limit + 1;
            bytes->data = must(realloc(bytes->data, capacity));
        }
        ssize_t count = read(fd, bytes->data + bytes->size, capacity - bytes->size);
        /* A peer that closes with our request unread resets the socket after its last byte. */
        if (count == 0 || (count < 0 && errno == ECONNRESET))
            break;
        if (count > 0)
            bytes->size += (size_t)count;
        else if (errno != EINTR)
            return complain(problem, "%s", errno == EAGAIN ? "timed out" : strerror(errno));
    }
    return true;
}

bool input_read(int fd, size_t limit_mib, struct bytes *bytes, struct problem *problem)
{
    size_t limit = limit_mib << 20;
    struct stat status;
    *bytes = (struct bytes){0};
    bool oversized = fstat(fd, &status) == 0 && (size_t)status.st_size > limit;
    bool good = oversized || read_up_to(fd, limit, bytes, problem);
    if (oversized || bytes->size > limit)
        good = complain(problem, "larger than the limit of %zu MiB", limit_mib);
    if (!good) {
        free(bytes->data);
        *bytes = (struct bytes){0};
    }
    return good;
}

bool input_read_file(const char *path, size_t limit_mib, struct bytes *bytes,
                     struct problem *problem)
{
    *bytes = (struct bytes){0};
    if (strcmp(path, "-") == 0)
        return input_read(STDIN_FILENO, limit_mib, bytes, problem);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return complain(problem, "%s", strerror(errno));
    bool good = input_read(fd, limit_mib, bytes, problem);
    close(fd);
    return good;
}

struct bytes input_without_bom(struct bytes text)
{
    bool marked = text.size >= 3 && memcmp(text.data, "\xef\xbb\xbf", 3) == 0;
    return marked ? (struct bytes){text.data + 3, text.size - 3} : text;
}

char *command_line(struct bytes arguments)
{
    while (arguments.size > 0 && strchr(" ", arguments.data[arguments.size - 1]) != NULL)
        arguments.size--; /* a program that sets its title pads it with either */
    char *line = must(calloc(arguments.size + 1, 1));
    for (size_t i = 0; i < arguments.size; i++)
        line[i] = (char)(arguments.data[i] ?: ' ');
    return line;
}
