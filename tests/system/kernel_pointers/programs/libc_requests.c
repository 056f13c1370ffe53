// Requests that glibc hands to the kernel by calls of its own. Its helper threads leave stale
// pointers on their stacks, so here some blocks may stay.
// flags: -lrt -lanl
#include "channels.h"
#include "signals.h"
#include <aio.h>
#include <netdb.h>

static struct aiocb request;
static volatile int intact_calls;

static void prepare_request(void)
{
    static int sink;
    if (!sink)
        CHECK((sink = memfd_create("sink", 0)) >= 0);
    request = (struct aiocb){
        .aio_fildes = sink, .aio_lio_opcode = LIO_WRITE, .aio_buf = "x", .aio_nbytes = 1};
    request.aio_sigevent.sigev_notify = SIGEV_NONE;
}

// aio_suspend returns under glibc's lock, so after the signal was sent.
static void finish_request(void)
{
    CHECK(aio_suspend((const struct aiocb *[]){&request}, 1, NULL) == 0);
    explicit_bzero(&request, sizeof request);
}

static void by_aio_write(void *block, int index)
{
    prepare_request();
    request.aio_sigevent = signal_with(block);
    CHECK((index % 2 ? aio_write(&request) : aio_fsync(O_SYNC, &request)) == 0);
    finish_request();
}

static void by_lio_listio(void *block, int index)
{
    struct sigevent event = signal_with(block);
    prepare_request();
    if (index % 2)
        request.aio_sigevent = event;
    CHECK(lio_listio(LIO_NOWAIT, (struct aiocb *[]){NULL, &request}, 2,
                     index % 2 ? NULL : &event) == 0);
    finish_request();
}

static void as_message(void *block, int index)
{
    prepare_request();
    request.aio_fildes = ends[WRITER];
    request.aio_buf = &block;
    request.aio_nbytes = sizeof block;
    CHECK((index % 2 ? aio_write(&request)
                     : lio_listio(LIO_NOWAIT, (struct aiocb *[]){&request}, 1, NULL)) == 0);
    finish_request();
}

static void by_getaddrinfo_a(void *block, int index)
{
    static const struct addrinfo numeric = {.ai_flags = AI_NUMERICHOST};
    static struct gaicb lookups[BLOCKS];
    struct sigevent event = signal_with(block);
    lookups[index] = (struct gaicb){.ar_name = "127.0.0.1", .ar_request = &numeric};
    CHECK(getaddrinfo_a(GAI_NOWAIT, (struct gaicb *[]){&lookups[index]}, 1, &event) == 0);
    while (gai_error(&lookups[index]) == EAI_INPROGRESS)
        usleep(200);
}

static void count_call(union sigval value)
{
    CHECK(is_filled(value.sival_ptr, 0x5a, BLOCK_BYTES));
    increment(&intact_calls);
}

// glibc copies the attributes into a block that only the kernel then knows of.
static void by_mq_thread(void *block, int index)
{
    pthread_attr_t attributes;
    CHECK(pthread_attr_init(&attributes) == 0);
    struct sigevent event = {.sigev_notify = SIGEV_THREAD, .sigev_value = {.sival_ptr = block}};
    event.sigev_notify_function = count_call;
    event.sigev_notify_attributes = &attributes;
    request_notification(index, &event);
}

static void call_one_and_withdraw_the_rest(void)
{
    CHECK(figures().reclaimed_blocks == 0);
    CHECK(mq_send(queues[0], "", 1, 0) == 0);
    wait_for(&intact_calls, 1);
    for (int i = 1; i < BLOCKS; i++)
        CHECK(mq_notify(queues[i], NULL) == 0);
}

static const struct holder holders[] = {
    {"aio_write", NULL, by_aio_write, by_sigwait, NULL},
    {"lio_listio", NULL, by_lio_listio, by_sigwait, NULL},
    {"aio_message", open_datagram_pair, as_message, read_pointer, NULL},
    {"getaddrinfo_a", NULL, by_getaddrinfo_a, by_sigwait, NULL},
    {"mq_notify_thread", NULL, by_mq_thread, NULL, call_one_and_withdraw_the_rest},
};

static void run(const struct holder *holder)
{
    block_signal();
    hold(holder);
    for (int cycles = 0; collect() == 0; cycles++)
        CHECK(cycles < CYCLES_TO_LET_GO);
}

int main(int argc, char **argv)
{
    return run_named(argv, holders, COUNT(holders), run);
}
