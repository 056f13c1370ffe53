#include "tools/command.h"
#include "tools/launch.h"

static int command_run(int argc, char **argv)
{
    struct arguments arguments;
    arguments_parse(&arguments, argc, argv);
    if (arguments.program == NULL)
        usage_error(&arguments, "no command to run");
    launch_exec(&(struct launch){.program = arguments.program, .flags = arguments.options});
}

COMMAND(run, .rank = 10, .usage = "[--key=value]... -- CMD [ARG]...",
        .summary = "run a program under the collector",
        .description = "Replaces itself with CMD, which keeps the pid, the signals and the exit "
                       "status. CMD and the programs that it starts have their leaks reclaimed. An "
                       "existing LD_PRELOAD is kept, after gleaner's library.",
        .starts_program = true, .run = command_run);
