#include "tools/cli/arguments.h"
#include "tools/cli/help.h"
#include "tools/io/terminal.h"

#include <jansson.h>
#include <stdlib.h>
#include <string.h>

static const struct command *find_command(const char *name)
{
    const struct command *command = command_named(name);
    if (command != NULL)
        return command;
    notice("unknown command '%s'", name);
    fputs("The commands are", stderr);
    for (size_t i = 0; (command = command_at(i)) != NULL; i++)
        fprintf(stderr, "%s %s", i == 0 ? "" : ",", command->name);
    fputs(".\nTo start a program: gleaner run -- CMD\n", stderr);
    exit(EXIT_USAGE);
}

/* Left to itself, jansson blames the text when memory runs out, or silently drops a value. */
static void *allocate_json(size_t size)
{
    return must(malloc(size));
}

int main(int argc, char **argv)
{
    json_set_alloc_funcs(allocate_json, free);
    if (argc < 2) {
        help_overview(stderr);
        return EXIT_USAGE;
    }
    const char *word = argv[1];
    if (strcmp(word, "--version") == 0 || strcmp(word, "-V") == 0)
        puts("gleaner " GLEANER_VERSION);
    else if (strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0)
        help_overview(stdout);
    else
        return find_command(word)->run(argc - 1, argv + 1);
    output_close(stdout);
    return EXIT_SUCCESS;
}
