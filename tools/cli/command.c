#include "tools/cli/command.h"

#include <string.h>

/* The linker's bounds for the section that COMMAND fills. */
extern const struct command *const __start_gleaner_commands[] __attribute__((weak));
extern const struct command *const __stop_gleaner_commands[] __attribute__((weak));

static size_t command_count(void)
{
    return (size_t)(__stop_gleaner_commands - __start_gleaner_commands);
}

static bool precedes(const struct command *a, const struct command *b)
{
    return a->rank != b->rank ? a->rank < b->rank : strcmp(a->name, b->name) < 0;
}

const struct command *command_at(size_t index)
{
    for (size_t i = 0; i < command_count(); i++) {
        size_t place = 0;
        for (size_t j = 0; j < command_count(); j++)
            place += precedes(__start_gleaner_commands[j], __start_gleaner_commands[i]);
        if (place == index)
            return __start_gleaner_commands[i];
    }
    return NULL;
}

const struct command *command_named(const char *name)
{
    for (size_t i = 0; i < command_count(); i++)
        if (strcmp(__start_gleaner_commands[i]->name, name) == 0)
            return __start_gleaner_commands[i];
    return NULL;
}
