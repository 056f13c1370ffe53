#include "tools/commands/presenter.h"

#include "scan/options/options.h"
#include "tools/formats/write.h"
#include "tools/io/terminal.h"

#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { DEFAULT_TOP = 20 };

static void check_order(const struct presenter *presenter, enum report_kind kind, bool compared)
{
    enum measure foreign = kind == REPORT_ALLOCS ? BY_GROWTH : BY_YOUNG;
    if (kind != REPORT_KINDS && presenter->order == foreign && !compared)
        usage_error(presenter->arguments, "--by=%s does not apply to a report of %s",
                    measure_names[foreign], report_kind_names[kind]);
}

static enum measure read_order(const struct arguments *arguments)
{
    const char *name = arguments_flag(arguments, "by");
    int order = name != NULL ? name_index(measure_names, MEASURES, name) : BY_BYTES;
    if (order < 0)
        usage_error(arguments, "bad value '%s' for --by: expected bytes, blocks, growth or young",
                    name);
    return (enum measure)order;
}

static void load_suppressions(struct suppressions *list, const char *path)
{
    struct bytes text;
    struct problem problem;
    if (!input_read_file(path, SUPPRESSIONS_LIMIT_MIB, &text, &problem) ||
        !suppressions_parse(list, text, &problem))
        fail(EXIT_USAGE, "%s: %s", path, problem.text);
    free(text.data);
}

/* Whether the reports of all processes go to one stream, rather than to a file for each. */
static bool is_shared(const char *output)
{
    struct stat file;
    return output == NULL || strcmp(output, "-") == 0 || strncmp(output, "/dev/std", 8) == 0 ||
           strncmp(output, "/dev/fd/", 8) == 0 ||
           (stat(output, &file) == 0 && !S_ISREG(file.st_mode));
}

static void check_output(const struct arguments *arguments, const struct report_format *format)
{
    const char *output = arguments->output;
    bool to_stderr = output == NULL && arguments->program != NULL;
    bool to_stdout = !to_stderr && (output == NULL || strcmp(output, "-") == 0);
    if (format != NULL && format->binary && (to_stderr || (to_stdout && isatty(STDOUT_FILENO))))
        usage_error(arguments, "%s is a binary format: name a file with -o", format->name);
    if (to_stderr || to_stdout)
        return;
    struct stat file;
    bool exists = stat(output, &file) == 0;
    if (exists && S_ISDIR(file.st_mode))
        fail(EXIT_ERROR, "cannot write %s: %s", output, strerror(EISDIR));
    char *copy = must(strdup(output));
    if (access(exists ? output : dirname(copy), W_OK) != 0)
        fail(EXIT_ERROR, "cannot write %s: %s", output, strerror(errno));
    free(copy);
    /* Empty the file now, so that an old report cannot be mistaken for this run's. */
    if (arguments->program != NULL && exists && !is_shared(output))
        output_close(output_open(arguments));
}

void presenter_start(struct presenter *presenter, const struct arguments *arguments,
                     enum report_kind kind, pid_t pid)
{
    *presenter = (struct presenter){.arguments = arguments,
                                    .format = report_format_named(arguments->format),
                                    .order = read_order(arguments),
                                    .top = arguments_number(arguments, "top", INT_MAX, -1)};
    check_order(presenter, kind, false);
    const char *path = NULL;
    for (size_t i = 0; (path = arguments_nth_flag(arguments, "suppressions", i)) != NULL; i++)
        load_suppressions(&presenter->suppressions, path);
    const char *debug_directory = arguments_flag(arguments, "debug-dir");
    if (debug_directory != NULL && access(debug_directory, X_OK) != 0)
        fail(EXIT_USAGE, "cannot search %s: %s", debug_directory, strerror(errno));
    check_output(arguments, presenter->format);
    presenter->symbols = symbols_new((struct search){pid, debug_directory});
}

void presenter_end(struct presenter *presenter)
{
    symbols_free(presenter->symbols);
    suppressions_free(&presenter->suppressions);
    if (presenter->shared != NULL)
        output_close(presenter->shared);
}

static void write_own_file(const struct presenter *presenter, const struct report *report,
                           bool descendant)
{
    struct arguments redirected = *presenter->arguments;
    char path[PATH_MAX];
    if (!gl_options_expand_path(redirected.output, (int)report->pid, report->program, descendant,
                                path, sizeof path))
        fail(EXIT_ERROR, "cannot write %s: %s", redirected.output, strerror(ENAMETOOLONG));
    redirected.output = path;
    FILE *stream = output_open(&redirected);
    presenter->format->write(stream, report);
    output_close(stream);
}

static void write_shared(struct presenter *presenter, const struct report *report)
{
    const struct arguments *arguments = presenter->arguments;
    if (presenter->shared == NULL) {
        presenter->shared = output_open(arguments);
        if (presenter->shared == stderr) /* unbuffered, so use a buffered copy */
            presenter->shared = fdopen(dup(STDERR_FILENO), "w") ?: stderr;
    } else if (presenter->format->separator == NULL) {
        notice(
            "left out the report of process %lu: --tree merges all, and -o FILE gives each a file",
            report->pid);
        return;
    } else {
        fputs(presenter->format->separator, presenter->shared);
    }
    presenter->format->write(presenter->shared, report);
    fflush(presenter->shared);
}

void presenter_follow(struct presenter *presenter, pid_t pid)
{
    symbols_free(presenter->symbols);
    presenter->symbols =
        symbols_new((struct search){pid, arguments_flag(presenter->arguments, "debug-dir")});
}

void presenter_sift(const struct presenter *presenter, struct report *report)
{
    report->strict = arguments_flag(presenter->arguments, "strict") != NULL;
    if (arguments_flag(presenter->arguments, "ignore-lsan") != NULL)
        report->lsan.raw = (struct gl_raw_lsan){.exit_code = -1};
    else
        suppressions_apply_own(report);
    if (report->kind == REPORT_LEAKS)
        suppressions_apply(&presenter->suppressions, report);
    else if (arguments_flag(presenter->arguments, "suppressions") != NULL)
        usage_error(presenter->arguments, "--suppressions applies only to a report of leaks");
}

void present(struct presenter *presenter, struct report *report, bool descendant)
{
    check_order(presenter, report->kind, report->compared);
    report_finish(report, presenter->order);
    report->all_processes = presenter->top == 0;
    size_t usual_top = report->kind == REPORT_LEAKS ? report->lsan.raw.max_leaks : DEFAULT_TOP;
    report->top = presenter->top >= 0 ? (size_t)presenter->top : usual_top;
    report->unfolded = arguments_flag(presenter->arguments, "unfold") != NULL;
    progress_clear();
    if (is_shared(presenter->arguments->output))
        write_shared(presenter, report);
    else
        write_own_file(presenter, report, descendant);
}
