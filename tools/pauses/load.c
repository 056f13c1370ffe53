/* This process is busy relaying signals to the server, so a forked driver runs the load. It leads a
 * process group, by which the whole of a pipeline can be ended. */
#include "tools/pauses/load.h"

#include "scan/os/sys.h"
#include "tools/io/terminal.h"
#include "tools/pauses/listening.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    POLL_US = 20000,
    READY_WAIT_S = 60,
    EXIT_WAIT_S = 30, /* for the server, after SIGTERM */
    LINGER_S = 2,     /* for a load that shut the server down itself */
};

enum stage { WAITING, NEVER_READY, LOADING, LOADED };

/* Shared with the driver. */
struct load_state {
    _Atomic enum stage stage;
    _Atomic bool server_ended, terminated, killed;
    uint64_t launch_ns, start_ns, end_ns;
    int status; /* of the load, as a shell reports it */
};

static int run_shell(const char *command)
{
    int status = system(command); /* NOLINT(cert-env33-c): the user gave a shell command */
    return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

static bool await_ready(const struct load *load, pid_t server)
{
    char *probe = load->ready != NULL ? text_of("exec >/dev/null 2>&1\n%s", load->ready) : NULL;
    bool ready = false;
    while (!load->state->server_ended &&
           gl_now_ns() - load->state->launch_ns < READY_WAIT_S * GL_SECOND &&
           !(ready = probe != NULL ? run_shell(probe) == 0 : is_listening(server)))
        usleep(POLL_US);
    free(probe);
    return ready;
}

static void end_server(struct load_state *state, pid_t server)
{
    if (state->server_ended)
        return;
    state->terminated = true;
    kill(server, SIGTERM);
    uint64_t deadline_ns = gl_now_ns() + EXIT_WAIT_S * GL_SECOND;
    /* The second test is for a driver that has outlived the command. */
    while (!state->server_ended && kill(server, 0) == 0) {
        if (gl_now_ns() > deadline_ns) {
            state->killed = true;
            kill(server, SIGKILL);
            return;
        }
        usleep(POLL_US);
    }
}

static _Noreturn void drive(const struct load *load, pid_t server)
{
    struct load_state *state = load->state;
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    signal(SIGTTOU, SIG_IGN); /* The group is in the terminal's background. */
    setenv("SERVER_PID", text_of("%d", server), 1);
    dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
    if (load->to_stderr)
        dup2(STDERR_FILENO, STDOUT_FILENO);
    if (await_ready(load, server)) {
        state->start_ns = gl_now_ns();
        state->stage = LOADING;
        state->status = run_shell(load->command);
        state->end_ns = gl_now_ns();
        state->stage = LOADED;
    } else if (!state->server_ended) {
        state->stage = NEVER_READY;
    }
    end_server(state, server);
    _exit(EXIT_SUCCESS);
}

static void start_driver(pid_t server, void *context)
{
    struct load *load = context;
    load->state->launch_ns = gl_now_ns();
    load->driver = fork();
    if (load->driver < 0) {
        int error = errno;
        kill(server, SIGKILL);
        fail(EXIT_ERROR, "cannot start the load: %s", strerror(error));
    }
    setpgid(load->driver, 0); /* in both, so that neither depends on which runs first */
    if (load->driver == 0)
        drive(load, server);
}

void load_attach(struct load *load, struct launch *launch)
{
    if (load->command == NULL)
        return;
    load->state =
        mmap(NULL, sizeof *load->state, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (load->state == MAP_FAILED)
        out_of_memory();
    launch->started = start_driver;
    launch->context = load;
}

static void stop_driver(const struct load *load, bool at_once)
{
    load->state->server_ended = true;
    uint64_t deadline_ns = gl_now_ns() + (at_once ? 0 : LINGER_S * GL_SECOND);
    while (load->state->stage == LOADING && gl_now_ns() < deadline_ns)
        usleep(POLL_US);
    kill(-load->driver, SIGKILL);
    waitpid(load->driver, NULL, 0);
}

static void refuse_if_unready(const struct load *load, const struct outcome *outcome)
{
    if (load->state->stage == WAITING && outcome->interruption != 0)
        launch_exit_like(&(struct outcome){.signal = outcome->interruption, .status = EXIT_ERROR});
    if (load->state->stage == WAITING)
        fail(EXIT_ERROR, "the program ended with status %d before it was ready for the load%s",
             outcome->status, outcome->status == 0 ? "; a daemon must stay in the foreground" : "");
    if (load->state->stage == NEVER_READY)
        fail(EXIT_ERROR,
             load->ready != NULL
                 ? "the --ready command did not succeed within %d s"
                 : "the program did not listen on a socket within %d s; say when it is ready with "
                   "--ready=SHELL",
             READY_WAIT_S);
}

static char *failure_of(const struct load_state *state)
{
    if (state->stage == LOADING)
        return text_of("the program ended before the load did");
    if (state->status != 0)
        return text_of("the load's exit status was %d", state->status);
    return state->killed
               ? text_of("the program outlasted SIGTERM by %d s, and was killed", EXIT_WAIT_S)
               : NULL;
}

void load_finish(struct load *load, struct outcome *outcome)
{
    if (load->command == NULL)
        return;
    struct load_state *state = load->state;
    uint64_t end_ns = gl_now_ns();
    stop_driver(load, outcome->interruption != 0);
    refuse_if_unready(load, outcome);
    if (state->terminated && outcome->status == 128 + SIGTERM)
        outcome->status = outcome->signal = 0;
    if (state->stage == LOADED)
        end_ns = state->end_ns;
    char *failure = failure_of(state);
    json_decref(load->result);
    load->result = must(json_pack(
        "{sI sI ss?}", "start_us", (json_int_t)((state->start_ns - state->launch_ns) / GL_US),
        "wall_us", (json_int_t)(gl_excess(end_ns, state->start_ns) / GL_US), "failure", failure));
    free(failure);
    munmap(state, sizeof *state);
}
