// Signals that carry a pointer, and wait until they are asked for.
#ifndef SIGNALS_H
#define SIGNALS_H

#include "holder.h"
#include <mqueue.h>

#define SIGNAL (SIGRTMIN + 1)

static inline void block_signal(void)
{
    mask_signal(SIG_BLOCK, SIGNAL);
}

static inline struct sigevent signal_with(void *block)
{
    return (struct sigevent){
        .sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGNAL, .sigev_value = {.sival_ptr = block}};
}

static inline void *by_sigwait(void)
{
    sigset_t set;
    siginfo_t info;
    sigemptyset(&set);
    sigaddset(&set, SIGNAL);
    CHECK(sigtimedwait(&set, &info, &(struct timespec){.tv_sec = 20}) == SIGNAL);
    return info.si_value.sival_ptr;
}

static mqd_t queues[BLOCKS];

static inline void request_notification(int index, const struct sigevent *event)
{
    char name[32];
    snprintf(name, sizeof name, "/gleaner-held-%d", getpid());
    struct mq_attr limits = {.mq_maxmsg = 1, .mq_msgsize = 1};
    if ((queues[index] = mq_open(name, O_RDWR | O_CREAT | O_EXCL, 0600, &limits)) < 0)
        skip("no POSIX message queues");
    CHECK(mq_unlink(name) == 0 && mq_notify(queues[index], event) == 0);
}

#endif
