#include "tools/command.h"
#include "tools/terminal.h"

int main(int argc, char **argv)
{
    const struct command *command = argc > 1 ? command_named(argv[1]) : NULL;
    if (command == NULL)
        fail(EXIT_USAGE, "expected a command");
    return command->run(argc - 1, argv + 1);
}
