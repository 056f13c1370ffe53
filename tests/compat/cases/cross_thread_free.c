// Blocks are allocated by one thread and freed by another, as in the pipelines of
// pigz, FFmpeg and GStreamer.
#include "case.h"

static void *mailboxes[8 * CANARIES];

static void exchange_all(void)
{
    for (size_t i = 0; i < COUNT(mailboxes); i++) {
        size_t id = i % 6;
        void *received = __atomic_exchange_n(&mailboxes[i], canary_new(id), __ATOMIC_ACQ_REL);
        CHECK(received == NULL || canary_intact(received, id));
        free(received);
    }
}

int main(void)
{
    REPEAT_WHILE_CHURNING(exchange_all, exchange_all, exchange_all);
}
