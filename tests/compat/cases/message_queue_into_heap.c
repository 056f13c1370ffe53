// Blocks in msgrcv and msgsnd, which no signal handler ever restarts, with the messages in the
// heap.
#include "case.h"
#include <sys/msg.h>

enum { LENGTH = 4000, DATA = 1, LAST = 2 };
struct message {
    long type;
    char text[LENGTH];
};
static int queue;

static void *receive(void *unused)
{
    for (unsigned turn = 0;; turn++) {
        struct message *message = cold_buffer();
        CHECK(msgrcv(queue, message, LENGTH, 0, 0) == LENGTH);
        CHECK(is_filled(message->text, 'm', LENGTH));
        if (message->type == LAST)
            return NULL;
        if (turn % 16 == 0)
            usleep(20000); // the queue fills up, and the sender blocks
    }
}

static void send_one(long type)
{
    struct message message = {.type = type};
    memset(message.text, 'm', LENGTH);
    CHECK(msgsnd(queue, &message, LENGTH, 0) == 0);
}

static void send_burst(void)
{
    for (int i = 0; i < 16; i++)
        send_one(DATA);
    usleep(20000);
}

int main(void)
{
    queue = msgget(IPC_PRIVATE, 0600);
    if (queue < 0)
        skip("no System V message queues");
    pthread_t receiver = start_thread(receive, NULL);
    REPEAT_WHILE_CHURNING(send_burst);
    send_one(LAST);
    join_thread(receiver);
    CHECK(msgctl(queue, IPC_RMID, NULL) == 0);
}
