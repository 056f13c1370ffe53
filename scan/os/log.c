#include "scan/os/log.h"

#include "scan/os/bounds.h"
#include "scan/os/proxy.h"
#include "scan/os/service.h"
#include "scan/os/signal.h"
#include "scan/os/text.h"

#include <fcntl.h>
#include <unistd.h>

enum { LINE_MAX_BYTES = 640 };

struct line {
    char text[LINE_MAX_BYTES];
    size_t length;
};

static char log_path[GL_PATH_MAX];
static _Atomic bool silenced;

void gl_log_silence(void)
{
    silenced = true;
}

void gl_log_set_file(const char *path)
{
    gl_format(log_path, sizeof log_path, "%s", path);
}

/* A closed stderr must not raise SIGPIPE in the program. */
static void write_to_stderr(void *argument)
{
    const struct line *line = argument;
    uint64_t broken_pipe = GL_SIGNAL_BIT(SIGPIPE), pending = 0;
    uint64_t mask = gl_signal_mask(SIG_BLOCK, broken_pipe);
    gl_sys(SYS_rt_sigpending, &pending, sizeof pending);
    if (!gl_write_all(STDERR_FILENO, line->text, line->length) && !(pending & broken_pipe))
        gl_sys(SYS_rt_sigtimedwait, &broken_pipe, NULL, &(struct timespec){0}, sizeof broken_pipe);
    if (!(mask & broken_pipe))
        gl_signal_mask(SIG_UNBLOCK, broken_pipe);
}

/* Opened for each line, so that the file can be rotated. */
static void append_to_file(void *argument)
{
    struct line *line = argument;
    int fd = gl_open(log_path, O_WRONLY | O_CREAT | O_APPEND);
    if (fd >= 0 && gl_write_all(fd, line->text, line->length))
        line->length = 0;
    gl_close(&fd);
}

void gl_log(const char *format, ...)
{
    if (silenced)
        return;
    struct line line;
    va_list arguments;
    va_start(arguments, format);
    line.length = gl_format(line.text, sizeof line.text, "gleaner: ");
    line.length +=
        gl_vformat(line.text + line.length, sizeof line.text - line.length, format, arguments);
    va_end(arguments);
    line.text[line.length++] = '\n';

    if (log_path[0])
        gl_with_private_descriptors(append_to_file, &line);
    if (line.length)
        gl_with_program_descriptors(write_to_stderr, &line);
}
