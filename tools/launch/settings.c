#include "tools/launch/settings.h"

#include "scan/options/option_table.h"
#include "tools/io/terminal.h"

#include <errno.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Returns `text` with `mark` before each of the `special` characters. */
static char *escaped(const char *text, const char *special, char mark)
{
    char *result = must(malloc(2 * strlen(text) + 1));
    char *out = result;
    for (; *text != '\0'; text++) {
        if (strchr(special, *text) != NULL)
            *out++ = mark;
        *out++ = *text;
    }
    *out = '\0';
    return result;
}

void settings_append(char **settings, const char *more)
{
    if (more == NULL || *more == '\0')
        return;
    char *joined = *settings == NULL ? must(strdup(more)) : text_of("%s:%s", *settings, more);
    free(*settings);
    *settings = joined;
}

void settings_append_value(char **settings, const char *key, const char *value)
{
    if (strchr(value, '\n') != NULL)
        fail(EXIT_USAGE, "the value of %s holds a line break", key);
    char *safe = escaped(value, ":\\", '\\');
    char *setting = text_of("%s=%s", key, safe);
    settings_append(settings, setting);
    free(setting);
    free(safe);
}

void settings_parse(const char *settings, const char *origin, struct gl_options *options)
{
    char error[512];
    gl_options_default(options);
    if (!gl_options_parse(options, settings, error, sizeof(error)))
        fail(EXIT_USAGE, "%s%s%s", origin != NULL ? origin : "", origin != NULL ? ": " : "", error);
}

static void check_directory(const char *key, const char *pattern)
{
    char *copy = must(strdup(pattern));
    const char *directory = dirname(copy);
    if (strchr(directory, '%') == NULL && access(directory, X_OK) != 0)
        fail(EXIT_USAGE, "%s=%s: %s: %s", key, pattern, directory, strerror(errno));
    free(copy);
}

void settings_anchor_files(char **settings)
{
    struct gl_options options;
    settings_parse(*settings, NULL, &options);
    char *here = getcwd(NULL, 0);
    for (const struct gl_option *option = gl_option_table; option->key != NULL; option++) {
        const char *name = (const char *)&options + option->offset;
        bool is_pattern = option->kind == GL_OPTION_PATH;
        if ((!is_pattern && option->kind != GL_OPTION_DIRECTORY) || *name == '\0')
            continue;
        if (is_pattern) /* A program runs without its store, and the library says why. */
            check_directory(option->key, name);
        if (*name == '/' || here == NULL)
            continue;
        char *prefix = escaped(here, is_pattern ? "%" : "", '%');
        char *absolute = text_of("%s/%s", prefix, name);
        settings_append_value(settings, option->key, absolute);
        free(absolute);
        free(prefix);
    }
    free(here);
    settings_parse(*settings, NULL, &options);
}
