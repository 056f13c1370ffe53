/* Leaks faster than one marker follows, beside live data that is awkward for a thread that assists.
 *
 *   assisted plain|signalled|sent_faults|masked|forking
 *
 * The thread that leaks has a tiny stack. `signalled` sends it one signal after another, `masked`
 * has it block them all, and `forking` makes children meanwhile. `sent_faults` does without
 * protected blocks, since the kernel would merge a signal that is sent with a fault's. */
#include "case.h"

enum { DEPTH = 17, AWKWARD_EVERY = 2048, DESCRIPTORS = 32 };
#define SPARSE_BYTES MIB

struct node {
    struct node *children[2];
    void **closed, **sparse; /* each holds the only pointer to a canary */
    char padding[64];
};

static struct node *tree;
static bool sends_faults;
static volatile int done, handled;
static volatile uintptr_t leakers_stack;

static NOINLINE struct node *build(unsigned depth, size_t id)
{
    struct node *node = allocate_zeroed(sizeof *node);
    for (size_t i = 0; depth && i < 2; i++)
        node->children[i] = build(depth - 1, 2 * id + i);
    if (id % AWKWARD_EVERY || sends_faults)
        return node;
    node->closed = aligned_alloc(PAGE, PAGE);
    *node->closed = canary_new(small_id(id));
    CHECK(mprotect(node->closed, PAGE, PROT_NONE) == 0);
    if (id % (8 * (size_t)AWKWARD_EVERY))
        return node;
    node->sparse = allocate(SPARSE_BYTES);
    node->sparse[SPARSE_BYTES / 16] = canary_new(small_id(id));
    return node;
}

static void check_canary(void *canary, size_t id)
{
    CHECK(malloc_usable_size(canary) > 0 && canary_intact(canary, small_id(id)));
}

static void check(const struct node *node, size_t id)
{
    for (size_t i = 0; i < 2 && node->children[i]; i++)
        check(node->children[i], 2 * id + i);
    if (node->closed) {
        CHECK(mprotect(node->closed, PAGE, PROT_READ) == 0);
        check_canary(*node->closed, id);
    }
    if (node->sparse)
        check_canary(node->sparse[SPARSE_BYTES / 16], id);
}

static void on_signal(int number)
{
    uintptr_t here = (uintptr_t)&number;
    CHECK(leakers_stack - here < 64 * KIB);
    increment(&handled);
}

static void *leak(void *masked)
{
    sigset_t all;
    sigfillset(&all);
    if (masked)
        pthread_sigmask(SIG_BLOCK, &all, NULL);
    leakers_stack = (uintptr_t)&all;
    increment(&handled);
    for (size_t bytes = 0; bytes < LEAK_BYTES; bytes += KIB) {
        errno = EDOM;
        escape(allocate(KIB - 8));
        CHECK(errno == EDOM);
    }
    for (done = 1; done == 1;)
        usleep(200);
    return NULL;
}

/* Whoever took one of these for the collector's page map would find every page untouched. */
static void open_decoys(void)
{
    for (int i = 0; i < DESCRIPTORS; i++)
        CHECK(open("/dev/zero", O_RDONLY) >= 0);
}

static void signal_until_done(pthread_t leaker)
{
    const int others[] = {SIGUSR1, SIGRTMIN, SIGBUS}, faults[] = {SIGSEGV, SIGSYS, SIGBUS};
    const int *numbers = sends_faults ? faults : others;
    for (size_t i = 0; i < COUNT(faults); i++)
        set_handler(numbers[i], on_signal);
    for (int sent = 1; !done; wait_for(&handled, ++sent))
        CHECK(pthread_kill(leaker, numbers[sent % COUNT(faults)]) == 0);
}

static void fork_until_done(void)
{
    for (int children = 0; !done && children < 3; children++) {
        usleep(30000);
        pid_t child = fork();
        if (child == 0) {
            churn(64 * MIB);
            check(tree, 1);
            _exit(0);
        }
        CHECK(wait_status(child) == 0);
    }
}

int main(int argc, char **argv)
{
    CHECK(argc == 2);
    alarm(60); /* for a signal that never arrives */
    sends_faults = strcmp(argv[1], "sent_faults") == 0;
    open_decoys();
    tree = build(DEPTH, 1);
    scrub();
    bool signalled = sends_faults || strcmp(argv[1], "signalled") == 0;
    pthread_attr_t attributes;
    pthread_t leaker;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, signalled ? 64 * KIB : (size_t)PTHREAD_STACK_MIN);
    CHECK(pthread_create(&leaker, &attributes, leak,
                         strcmp(argv[1], "masked") == 0 ? &attributes : NULL) == 0);
    wait_for(&handled, 1);
    if (signalled)
        signal_until_done(leaker);
    if (strcmp(argv[1], "forking") == 0)
        fork_until_done();
    wait_for(&done, 1);
    done = 2;
    join_thread(leaker);
    check(tree, 1);
}
