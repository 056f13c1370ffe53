#include "preload/reporting/lsan_settings.h"

#include "preload/host/host.h"
#include "preload/host/names.h"
#include "preload/linker/symbols.h"
#include "scan/os/text.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/auxv.h>

#define SEPARATORS " ,:\n\t\r"

enum { PIECE_BYTES = 4096, TEXT_LIMIT = GL_SUPPRESSIONS_LIMIT_MIB << 20 };

static struct {
    struct gl_raw_lsan raw;
    bool undetected, unchecked_at_exit, privileged;
    char file[PATH_MAX], directory[PATH_MAX];
    const char *suppressions;
    int (*is_turned_off)(void);
    _Atomic uint8_t turned_off; /* at the latest check */
} lsan;

struct word {
    const char *text;
    size_t length;
};

static bool is(struct word word, const char *text)
{
    return word.length == strlen(text) && !memcmp(word.text, text, word.length);
}

/* The other options tune a scan that gleaner does its own way. */
static void set_option(struct word name, struct word value)
{
    bool no = is(value, "0") || is(value, "no") || is(value, "false");
    const char *digits = value.text;
    if (is(name, "suppressions"))
        gl_format(lsan.file, sizeof lsan.file, "%.*s", (int)value.length, value.text);
    else if (is(name, "detect_leaks"))
        lsan.undetected = no;
    else if (is(name, "leak_check_at_exit"))
        lsan.unchecked_at_exit = no;
    else if (is(name, "print_suppressions"))
        lsan.raw.hides_suppressions = no;
    else if (is(name, "max_leaks") && value.length)
        lsan.raw.max_leaks = (uint32_t)gl_read_number(&digits, 10);
    else if (is(name, "exitcode") && *digits >= '0' && *digits <= '9')
        lsan.raw.exit_code = (uint8_t)gl_read_number(&digits, 10);
}

static void parse_options(const char *text)
{
    while (text && *(text += strspn(text, SEPARATORS))) {
        struct word name = {text, strcspn(text, "=" SEPARATORS)};
        text += name.length;
        if (*text != '=')
            continue;
        char quote[2] = {*++text};
        bool quoted = *quote == '"' || *quote == '\'';
        struct word value = {text + quoted, strcspn(text + quoted, quoted ? quote : SEPARATORS)};
        set_option(name, value);
        text = value.text + value.length;
        text += *text != '\0';
    }
}

static const char *ask_program(const char *hook)
{
    const char *(*function)(void) = gl_symbol(hook);
    return function ? function() : NULL;
}

void gl_lsan_start(void)
{
    static _Atomic bool started;
    if (atomic_exchange(&started, true))
        return;
    lsan.raw.exit_code = -1;
    parse_options(ask_program("__lsan_default_options"));
    lsan.privileged = getauxval(AT_SECURE);
    if (!lsan.privileged)
        parse_options(gl_environment("LSAN_OPTIONS"));
    lsan.suppressions = ask_program("__lsan_default_suppressions");
    lsan.is_turned_off = gl_symbol("__lsan_is_turned_off");
    if (lsan.file[0] && gl_sys(SYS_getcwd, lsan.directory, sizeof lsan.directory) < 0)
        lsan.directory[0] = '\0';
}

bool gl_lsan_begin_check(bool at_exit)
{
    gl_lsan_start();
    enum gl_lsan_switch state = GL_LSAN_ON;
    if (lsan.undetected)
        state = GL_LSAN_OFF_BY_OPTION;
    else if (at_exit && lsan.unchecked_at_exit)
        state = GL_LSAN_OFF_AT_EXIT;
    else if (lsan.is_turned_off && lsan.is_turned_off())
        state = GL_LSAN_OFF_BY_PROGRAM;
    lsan.turned_off = (uint8_t)state;
    return state == GL_LSAN_ON;
}

bool gl_lsan_may_suppress(void)
{
    return !lsan.privileged && (lsan.file[0] || (lsan.suppressions && *lsan.suppressions));
}

/* A pipe must not keep the collector waiting. */
static int open_in(const char *directory)
{
    char path[PATH_MAX];
    gl_format(path, sizeof path, "%s/%s", directory, lsan.file);
    return gl_open(lsan.file[0] == '/' ? lsan.file : path, O_RDONLY | O_NONBLOCK);
}

/* Where the program started, or else beside it. */
static int open_file(void)
{
    int fd = open_in(lsan.directory);
    char program[PATH_MAX] = "";
    if (fd != -ENOENT || gl_sys(SYS_readlink, "/proc/self/exe", program, sizeof program - 1) < 0)
        return fd;
    char *slash = strrchr(program, '/');
    *(slash ? slash : program) = '\0';
    return open_in(program);
}

static void write_piece(struct gl_writer *writer, enum gl_suppression_source source,
                        const char *text, size_t size)
{
    struct gl_raw_suppressions raw = {source};
    gl_writer_record(writer, GL_RECORD_SUPPRESSIONS, &raw, sizeof raw, text, size);
}

/* Returns 0 or -errno. */
static long write_file(struct gl_writer *writer)
{
    char piece[PIECE_BYTES];
    int fd = open_file();
    long got = fd;
    for (size_t done = 0; fd >= 0 && done <= TEXT_LIMIT; done += (size_t)got) {
        got = gl_sys(SYS_pread64, fd, piece, sizeof piece, done);
        if (got <= 0)
            break;
        write_piece(writer, GL_FROM_FILE, piece, (size_t)got);
    }
    gl_close(&fd);
    return got < 0 ? got : 0;
}

void gl_lsan_write(struct gl_writer *writer, bool final)
{
    size_t length = lsan.suppressions ? strnlen(lsan.suppressions, TEXT_LIMIT + 1) : 0;
    for (size_t done = 0; done < length; done += PIECE_BYTES)
        write_piece(writer, GL_FROM_PROGRAM, lsan.suppressions + done,
                    gl_min(length - done, PIECE_BYTES));
    struct gl_raw_lsan raw = lsan.raw;
    raw.file_errno = lsan.file[0] ? (uint32_t)-write_file(writer) : 0;
    raw.turned_off = final ? lsan.turned_off : GL_LSAN_ON;
    gl_writer_record(writer, GL_RECORD_LSAN, &raw, sizeof raw, lsan.file, strlen(lsan.file));
}
