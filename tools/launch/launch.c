#include "tools/launch/launch.h"

#include "scan/options/option_table.h"
#include "scan/report/census.h"
#include "tools/io/terminal.h"
#include "tools/launch/binary.h"
#include "tools/launch/scratch.h"
#include "tools/launch/settings.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define LIBRARY_NAME "libgleaner.so"
#define PRELOAD_SEPARATORS ": "

char *launch_find_library(void)
{
    static const char *const places[] = {".", GLEANER_LIBDIR_FROM_BINDIR, "../lib"};
    char *self = realpath("/proc/self/exe", NULL);
    if (self == NULL)
        return NULL;
    const char *directory = dirname(self);
    char *library = NULL;
    for (size_t i = 0; i < sizeof(places) / sizeof(*places) && library == NULL; i++) {
        char *candidate = text_of("%s/%s/" LIBRARY_NAME, directory, places[i]);
        library = realpath(candidate, NULL);
        free(candidate);
    }
    free(self);
    return library;
}

static char *merge_settings(const struct launch *launch)
{
    const char *inherited = getenv("GLEANER_OPTIONS");
    struct gl_options options;
    settings_parse(inherited, "GLEANER_OPTIONS", &options);
    char *settings = NULL;
    settings_append(&settings, "control=1");
    settings_append(&settings, launch->defaults);
    settings_append(&settings, inherited);
    settings_append(&settings, launch->flags);
    settings_append(&settings, launch->required);
    settings_anchor_files(&settings);
    return settings;
}

void launch_options(const struct launch *launch, struct gl_options *options)
{
    char *settings = merge_settings(launch);
    settings_parse(settings, NULL, options);
    free(settings);
}

static void set_variable(const char *name, char *value)
{
    if (value != NULL ? setenv(name, value, 1) != 0 : unsetenv(name) != 0)
        fail(EXIT_ERROR, "cannot set %s: %s", name, strerror(errno));
    free(value);
}

/* Returns the library's entry for LD_PRELOAD, which has no way to quote a space: such a library
 * goes by its bare name, with its directory on the search path. */
static char *preload_entry(char *library)
{
    if (strpbrk(library, PRELOAD_SEPARATORS) == NULL)
        return must(strdup(library));
    char *name = must(strdup(basename(library)));
    const char *others = getenv("LD_LIBRARY_PATH");
    bool alone = others == NULL || *others == '\0';
    set_variable("LD_LIBRARY_PATH", alone ? text_of("%s", dirname(library))
                                          : text_of("%s:%s", dirname(library), others));
    return name;
}

/* Puts `list` first, so that its malloc wins, and drops other copies of gleaner. */
static void set_preload(char *list)
{
    const char *inherited = getenv("LD_PRELOAD");
    char *others = must(strdup(inherited != NULL ? inherited : ""));
    char *rest = NULL;
    for (char *entry = strtok_r(others, PRELOAD_SEPARATORS, &rest); entry != NULL;
         entry = strtok_r(NULL, PRELOAD_SEPARATORS, &rest))
        if (strcmp(basename(entry), LIBRARY_NAME) != 0)
            settings_append(&list, entry);
    free(others);
    set_variable("LD_PRELOAD", list);
}

/* What is checked before any process starts. Both are NULL for a bare launch. */
struct plan {
    char *library, *settings;
};

static struct plan make_plan(const struct launch *launch)
{
    struct plan plan = {.settings = launch->bare ? NULL : merge_settings(launch)};
    struct binary binary;
    binary_inspect(launch->program[0], &binary);
    if (binary.obstacle != NULL)
        fail(binary.status, "cannot run %s: %s", launch->program[0], binary.obstacle);
    binary_free(&binary);
    if (launch->bare)
        return plan;
    plan.library = launch_find_library();
    if (plan.library == NULL)
        fail(EXIT_ERROR, "cannot find " LIBRARY_NAME " beside this command or in %s from there",
             GLEANER_LIBDIR_FROM_BINDIR);
    if (strpbrk(plan.library, ":;") != NULL)
        fail(EXIT_ERROR, "the loader cannot take %s: its path holds ':' or ';'", plan.library);
    return plan;
}

static _Noreturn void execute(const struct launch *launch, struct plan plan)
{
    set_preload(plan.library != NULL ? preload_entry(plan.library) : NULL);
    set_variable("GLEANER_OPTIONS", plan.settings);
    set_variable("GLEANER_ROOT_PID", launch->bare ? NULL : text_of("%d", getpid()));
    if (launch->census != NULL)
        set_variable(GL_CENSUS_VARIABLE, must(strdup(launch->census)));
    if (launch->quiet) {
        int null = open("/dev/null", O_RDWR);
        if (null < 0 || dup2(null, STDIN_FILENO) < 0 || dup2(null, STDOUT_FILENO) < 0)
            fail(EXIT_ERROR, "cannot redirect to /dev/null: %s", strerror(errno));
        if (null > STDOUT_FILENO)
            close(null);
    }
    execvp(launch->program[0], launch->program);
    int error = errno;
    fail(error == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN, "cannot run %s: %s",
         launch->program[0], strerror(error));
}

void launch_exec(const struct launch *launch)
{
    execute(launch, make_plan(launch));
}

static uint64_t monotonic_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

/* Job control keeps its default actions, so that the shell sees the whole job stop. */
static void fill_with_relayed_signals(sigset_t *set)
{
    static const int kept[] = {SIGTSTP, SIGTTIN, SIGTTOU, SIGCONT};
    sigfillset(set);
    for (size_t i = 0; i < sizeof(kept) / sizeof(*kept); i++)
        sigdelset(set, kept[i]);
}

static void relay(const siginfo_t *signal, pid_t child)
{
    /* The terminal signals the whole group, but a hang-up goes to the session's leader alone. */
    bool from_terminal = signal->si_code == SI_KERNEL;
    bool hang_up = signal->si_signo == SIGHUP && getsid(0) == getpid();
    if (signal->si_signo == SIGCHLD || (from_terminal ? !hang_up : signal->si_pid == child))
        return;
    if (signal->si_code == SI_QUEUE)
        sigqueue(child, signal->si_signo, signal->si_value);
    else
        kill(child, signal->si_signo);
}

static void await(struct outcome *outcome, const sigset_t *relayed)
{
    int status = 0;
    pid_t ended = 0;
    while ((ended = wait4(outcome->pid, &status, WNOHANG, &outcome->usage)) == 0) {
        siginfo_t signal;
        int number = sigwaitinfo(relayed, &signal);
        if (number > 0)
            relay(&signal, outcome->pid);
        if (number == SIGINT || number == SIGTERM || number == SIGHUP)
            outcome->interruption = number;
    }
    if (ended < 0)
        fail(EXIT_ERROR, "cannot wait for the program: %s", strerror(errno));
    outcome->signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    outcome->status = WIFSIGNALED(status) ? 128 + outcome->signal : WEXITSTATUS(status);
}

struct outcome launch_wait(const struct launch *launch)
{
    struct plan plan = make_plan(launch);
    sigset_t relayed, original_mask;
    fill_with_relayed_signals(&relayed);
    fflush(NULL);
    sigprocmask(SIG_BLOCK, &relayed, &original_mask);
    /* An inherited SIG_IGN would discard the exit status. */
    sighandler_t original_action = signal(SIGCHLD, SIG_DFL);

    uint64_t start_ns = monotonic_ns();
    struct outcome outcome = {.pid = fork()};
    if (outcome.pid < 0)
        fail(EXIT_ERROR, "cannot start a process: %s", strerror(errno));
    if (outcome.pid > 0) {
        if (launch->started != NULL)
            launch->started(outcome.pid, launch->context);
        await(&outcome, &relayed);
        outcome.wall_ns = monotonic_ns() - start_ns;
        /* A signal sent to the whole group may still be pending here, and was the program's. */
        while (sigtimedwait(&relayed, NULL, &(struct timespec){0}) > 0)
            continue;
    }
    signal(SIGCHLD, original_action);
    sigprocmask(SIG_SETMASK, &original_mask, NULL);
    if (outcome.pid == 0)
        execute(launch, plan);
    free(plan.library);
    free(plan.settings);
    return outcome;
}

struct outcome launch_capturing(struct launch launch, const char *key, const char **directory)
{
    struct gl_options flags;
    settings_parse(launch.flags, NULL, &flags);
    if (*((const char *)&flags + gl_option_find(key, strlen(key))->offset) != '\0')
        fail(EXIT_USAGE,
             "--%s: this command reads that file itself; save its result with "
             "--format=json -o FILE",
             key);
    *directory = scratch_create();
    char *required = text_of("%s=%s/%s.%%p.%%t", key, *directory, key);
    launch.required = required;
    struct outcome outcome = launch_wait(&launch);
    free(required);
    return outcome;
}

void launch_exit_like(const struct outcome *outcome)
{
    if (outcome->signal != 0) {
        fflush(NULL);
        scratch_remove_all();
        prctl(PR_SET_DUMPABLE, 0); /* Our core dump could overwrite the program's. */
        signal(outcome->signal, SIG_DFL);
        raise(outcome->signal);
    }
    exit(outcome->status);
}
