/* run_command.c - gleaner run. */
#include "tools/cli/arguments.h"
#include "tools/launch/launch.h"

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
                       "status. CMD and the programs that it starts have their leaks parked: "
                       "each block keeps its address and contents, but moves from memory to an "
                       "unnamed file in the --store directory. An existing LD_PRELOAD is kept, "
                       "after gleaner's library.\n"
                       "--mode=collect reuses leaked blocks instead and writes nothing to disk, "
                       "but corrupts a program that hides its pointers: audit the program first.",
        .starts_program = true, .run = command_run);
